/* A tracer's access to the registers of a task whose context it has borrowed. Those for sets can wait. */
#pragma once

#include "sentry/abi/signal_frame.h"
#include "sentry/task/task.h"

void ptrace_syscall_arguments(const struct regs *regs, uint64_t args[SYSCALL_ARGS]);

/* As context_get_fpu, with the word from which a debugger learns what components there are. Can wait. */
must_check int ptrace_read_vector_state(struct context *context, uint8_t state[FPU_STATE_MAX]);

/* PTRACE_PEEKUSER and PTRACE_POKEUSER. */
must_check int ptrace_read_user_word(struct context *context, uint64_t offset, uint64_t *word);
must_check int ptrace_write_user_word(struct context *context, uint64_t offset, uint64_t word);

/* Copies a set, named by its ELF note type, to or from the tracer. *size is cut to the size of the set. */
must_check int ptrace_copy_register_set(struct task *tracer, struct context *context, uint64_t type,
                                        bool writing, struct uaddr buffer, uint64_t *size);
