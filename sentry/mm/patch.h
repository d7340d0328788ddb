/* Call-site patching: a syscall instruction that traps often becomes a jump to the platform's fast entry. */
#pragma once

#include "sentry/mm/mm.h"

/* Counts a syscall that came by the slow entry, and patches its site once it is hot. Can wait. */
void patch_note_trap(struct task *task);

/*
 * If the task stopped in a trampoline, moves it to the same point of the original code. Call it before
 * showing registers to a signal handler or a tracer. Resuming from there needs nothing special.
 */
void patch_hide_trampoline(struct task *task);

/* The reverse, for a task that returns from a handler. It spares a fault at the moved instruction. */
void patch_rejoin_trampoline(struct task *task);

/* Restores the original code and patches no more, for a debugger. `context` as for mm_poke. Can wait. */
void patch_disable(struct mm *mm, struct context *context);

/* The rest is for this folder. */

must_check int patch_inherit(struct mm *child, const struct mm *parent);

/* Sends on a thread that has jumped into the bytes of a patch. False for any other SIGILL. Can wait. */
bool patch_handle_trap(struct task *task);

/* Restores the original code in a range that the guest is about to write or move. Hold mm->lock. Can wait. */
void patch_undo(struct mm *mm, struct context *context, uint64_t start, uint64_t end);

/* Restores the sites whose trampolines the guest is about to map over or unmap. Hold mm->lock. Can wait. */
void patch_vacate(struct task *task, uint64_t start, uint64_t end);

/* Forgets the sites in a range that is mapped no more. */
void patch_forget(struct mm *mm, uint64_t start, uint64_t end);
