/*
 * What the kernel needs from the host: address spaces, threads that run guest code in them, and their memory.
 *
 * A space is one host process, and a context is one of its threads. One fiber at a time drives a context, and
 * the context is stopped except during that fiber's context_run. Everything that a context reports comes from
 * the guest's own memory: it may be false, but it is copied once, and is always well formed.
 * A call that needs a lost context returns -ESRCH.
 */
#pragma once

#include "platform/host_file.h"
#include "platform/prefetch.h"
#include "platform/sched.h"
#include "platform/uaddr.h"
#include "platform/x86_64.h"

/* A guest may map addresses in this range. What lies above it belongs to the platform. */
#define GUEST_ADDRESS_MIN UINT64_C(0x10000)
#define GUEST_ADDRESS_END UINT64_C(0x7ff000000000)

struct space;
struct context;

struct platform_options {
	struct prefetch prefetch[SYSCALL_NUMBERS][PREFETCHES_PER_CALL];
};

/*
 * Starts the process that all spaces descend from. Call it once, while the Sentry has one thread, inside its
 * namespaces and under its final ids, with CAP_SYS_PTRACE, and before its filter is loaded.
 * On failure, *failed_step names what the host refused.
 */
must_check int platform_start(const struct platform_options *options, const char **failed_step);

/* Runs `body` as the first fiber, and serves fibers until the process exits. Call it once confined. */
_Noreturn void platform_run(void (*body)(void *argument), void *argument);

/* Says how many whole CPUs the sandbox's quota is worth, so that spinning never spends the guest's share. */
void platform_limit_cpus(uint64_t cpus);

/* Where every space has the vDSO. */
struct uaddr platform_vdso(void);
size_t platform_vdso_size(void);

/* Spaces. The functions that make one can wait. */

/* An empty space with one context, whose registers are zero. */
must_check int space_create(struct space **space, struct context **context);

/* A copy of `parent`'s space, with one context that is a copy of `parent`. */
must_check int space_fork(struct context *parent, struct space **space, struct context **context);

/*
 * Makes a space as empty as a new one, and its context as blank, at a fraction of the cost.
 * It relies on the stub: what a hostile guest did to that survives.
 * Only a space that never had a second context can be emptied.
 */
bool space_can_be_emptied(const struct space *space);
must_check int space_empty(struct context *context);

/* Ends the host process. Each of its contexts must have been released. Takes NULL. */
void space_destroy(struct space *space);

/* The host process's id in the Sentry's PID namespace. */
int space_host_pid(const struct space *space);

struct cpu_time {
	int64_t user_ns;
	int64_t system_ns;
};

struct cpu_time space_cpu_time(struct space *space);

/* Both return how many bytes were copied before the first fault. They never wait. */
size_t space_read(struct space *space, struct uaddr from, void *to, size_t size);
size_t space_write(struct space *space, struct uaddr to, const void *from, size_t size);

/* Contexts. */

/* Another context in `sibling`'s space, with a copy of its registers and vector state. Can wait. */
must_check int context_create(struct context *sibling, struct context **context);

/* Gives up a stopped or lost context. Takes NULL. Never waits. */
void context_release(struct context *context);

struct stop {
	enum {
		STOP_SYSCALL,
		STOP_FAULT,
		STOP_INTERRUPT,    /* by context_interrupt; it may also come unasked */
		STOP_LOST,         /* the host process is dead: the host killed it, or it broke the rules */
		STOP_ORDER_FAILED, /* see context_order_later; no guest code has run */
	} reason;
	union {
		struct {
			uint32_t number;
			bool foreign; /* by the 32-bit entry, whose numbers and arguments are not ours */
			bool trapped; /* by the slow entry, and not through platform_fast_entry */
			uint64_t args[SYSCALL_ARGS];
		} syscall;
		struct {
			int signal; /* SIGSEGV, SIGBUS, SIGILL, SIGFPE or SIGTRAP */
			int code;
			uint64_t address;
			uint64_t trap_number;
			uint64_t error_code;
		} fault;
		int order_error;
	};
};

/* Runs the guest until it stops. Waits. */
void context_run(struct context *context, struct stop *stop);

/* Asks a running guest to stop soon. A guest can resist it. Any fiber or callback may call this. */
void context_interrupt(struct context *context);

/*
 * As context_interrupt, for a thread that must end. From now on, a stub that takes more than a second to stop
 * or to carry out a command loses its space.
 */
void context_evict(struct context *context);

/* Takes back context_evict, for a context that passes to a thread which lives on. */
void context_reprieve(struct context *context);

/* Says that the stop will be long: the guest sleeps, queued writes are made, and prefetches are dropped. */
void context_will_block(struct context *context);

/* As sched_park, for the fiber that drives the context, but the loss of its space wakes it too. */
void context_park(struct context *context);
bool context_is_lost(const struct context *context);

/* Sets rax. This alone is much cheaper than context_regs. */
void context_set_result(struct context *context, uint64_t result);

/* The registers, to read or to change, valid until the next context_run. */
struct regs *context_regs(struct context *context);

/* The stack and instruction pointers, without the cost of context_regs. */
uint64_t context_sp(struct context *context);
uint64_t context_ip(struct context *context);

/* The CPU time of this context since it was created. Only the fiber that drives it may ask. Can wait. */
must_check int context_cpu_time(struct context *context, struct cpu_time *time);

/* What its host thread had used for earlier contexts. */
struct cpu_time context_time_before(const struct context *context);

struct memory_usage {
	uint64_t peak_resident_bytes;        /* of the space */
	uint64_t minor_faults, major_faults; /* of the host thread */
};

/* Costs an order. Only the fiber that drives the context may ask. Can wait. */
must_check int context_memory_usage(struct context *context, struct memory_usage *usage);

/* The host thread's id in the Sentry's PID namespace, and the host CPU that it last stopped on. */
int context_host_tid(const struct context *context);
unsigned context_host_cpu(const struct context *context);

/* Vector state, in XSAVE's standard format: its size, and the components that it holds. */
size_t platform_fpu_size(void);
uint64_t platform_fpu_features(void);

/* Both can wait. State that the processor refuses gives -EINVAL. */
must_check int context_get_fpu(struct context *context, void *state);
must_check int context_set_fpu(struct context *context, const void *state);

/*
 * For signal frames. These take effect in order with context_write_later, before the guest runs again.
 * If one fails, the next stop is a SIGSEGV fault with the code SI_KERNEL. They can wait.
 * Saving leaves bytes 464 to 511, which belong to software, as they were.
 */
void context_save_fpu_later(struct context *context, struct uaddr to);
void context_load_fpu_later(struct context *context, struct uaddr from, bool legacy_only);
void context_reset_fpu_later(struct context *context);
void context_set_fpu_later(struct context *context, const void *state);

/* Has those take effect now. Call it before a write near them, which could otherwise overtake them. */
void context_finish_fpu_work(struct context *context);

/* Guest memory through a context, which is faster than through its space. These never wait. */

/* As space_read, from what was prefetched if it can be. It sees earlier context_write_later calls. */
size_t context_read(struct context *context, struct uaddr from, void *to, size_t size);

/* How many bytes at `from` context_read can serve without a host call. */
size_t context_prefetched(struct context *context, struct uaddr from);

/* As space_write, after any queued writes. */
size_t context_write(struct context *context, struct uaddr to, const void *from, size_t size);

/*
 * Queues a write that the context makes before it next does anything else, or returns false if it does not
 * fit. A queued write that faults turns a result given by context_set_result into -EFAULT.
 */
must_check bool context_write_later(struct context *context, struct uaddr to, const void *from, size_t size);

/* Makes the queued writes now, for other threads to see. */
void context_flush_writes(struct context *context);

/* Atomically replaces the word if it equals *value, and sets *value to what it was. Can wait. */
must_check int context_compare_swap(struct context *context, struct uaddr word, uint32_t *value,
                                    uint32_t replacement);

/* A change to a space's mappings, with the meaning of the host call of that name. */
struct order {
	enum {
		ORDER_MAP, /* always at `address`, replacing what is there */
		ORDER_UNMAP,
		ORDER_PROTECT,
		ORDER_REMAP,  /* to `new_address`, replacing what is there; `flags` may be MREMAP_DONTUNMAP */
		ORDER_ADVISE, /* the advice is in `flags` */
		ORDER_SYNC,
		ORDER_LOCK,
		ORDER_UNLOCK,
		ORDER_INCORE,  /* writes one byte a page at `new_address` */
		ORDER_BARRIER, /* a core-serializing memory barrier on each running thread of the space */
	} kind;
	struct uaddr address;
	uint64_t length;
	int protection;
	int flags;
	struct host_file *file; /* for ORDER_MAP; NULL maps zeroes */
	uint64_t offset;
	struct uaddr new_address;
	uint64_t new_length;
};

/*
 * Has the context carry out the orders in turn, up to the first that fails. Only the guest knows whether they
 * worked, so no decision about safety may rest on the result. One fiber at a time per space. Can wait.
 * A stub that keeps any fiber but its driver waiting for ten seconds, in any call, loses its space.
 */
must_check int context_order(struct context *context, const struct order *orders, size_t count);

/*
 * Queues an order for the context to carry out on its way back to the guest, which saves a round trip. False
 * if another context could see the space meanwhile, or an order is queued already. Never waits.
 */
must_check bool context_order_later(struct context *context, const struct order *order);

/* Carries out the queued order now, if there is one, as context_order also does first. Can wait. */
must_check int context_finish_order(struct context *context);

/*
 * A syscall without a trap: guest code jumps here with the syscall's registers set, and r11 holding the
 * address just after a real syscall instruction. It resumes there, or falls back on that instruction.
 */
struct uaddr platform_fast_entry(void);
