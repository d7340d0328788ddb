/* Spaces and contexts from the inside, for the files that implement platform.h between them. */
#pragma once

#include <sys/time.h>

#include "platform/platform.h"
#include "platform/systrap/notary.h"
#include "platform/systrap/worker.h"

struct space {
	struct tree_node by_pid; /* until the host process is reaped */
	int pid;
	bool lost;
	struct host_file *slots;
	struct list contexts; /* all of them, in use or not */
	struct list parked;   /* released, and kept for the next thread */
	struct list retired;  /* released, and ordered to exit */
	unsigned first_index; /* of the leader's slot; the others follow it, round the area */
	uint64_t held_file;   /* the serial of what the stub has as STUB_FILE_FD */
	struct cpu_time time; /* the last that was reported */
	struct chore burial;
};

struct prefetched {
	uint64_t address;
	size_t offset, size;
};

/* What context_order_later was given. */
struct parting_order {
	enum { PARTING_NONE, PARTING_QUEUED, PARTING_SENT } state;
	struct order order; /* with a reference to its file */
};

struct context {
	struct space *space;
	struct slot *slot;
	uint64_t slot_address; /* in the guest */
	struct list_link in_space;
	struct list_link unused; /* in `parked` or `retired` */
	struct awaited awaited;
	struct fiber *parked_driver;
	struct warrant warrant;
	int tid;
	bool evicted;
	bool may_stall;             /* guest code has had a chance to take its stub over */
	const struct fiber *driver; /* that ran it last. Only compared, since it may have ended */
	int grace_left;
	struct timer deadline;
	struct cpu_time time_before; /* that the host thread spent for earlier users */
	bool time_before_unknown;

	enum { GUEST_STOPPED, GUEST_RUNNING, GUEST_KICKED } guest;
	bool interrupt_wanted;
	bool fpu_failed;
	bool must_wipe_stack;
	struct parting_order parting;

	/* Most stops need only a result, so the registers stay in the slot until they are asked for. */
	struct regs regs;
	bool has_regs;
	bool has_result;
	uint64_t result;
	uint64_t stopped_in_call; /* the syscall's number, or -1 */

	struct prefetched prefetched[PREFETCHES_PER_CALL];
	size_t queue_start, queue_end; /* in the window */
	size_t window_size; /* the part in use: touching a new page costs more than one host copy */
	unsigned window_misses;
	struct queue_entry queued[16]; /* our own copy of the queue's entries */
	size_t queued_count;
};

/* In start.c: valid after platform_start. */
extern struct published *systrap_published;

/* In space.c. */

/* A space with no process yet, and its first context, which uses the slot numbered `index`. */
must_check int space_allocate(unsigned index, struct space **space, struct context **context);

void space_set_process(struct space *space, int pid);

/* Kills the process, and ends every wait for its contexts. */
void space_lose(struct space *space);

/* Collects the stubs that have died. */
void spaces_reap(void);

/* In context.c. */

must_check int context_allocate(struct space *space, unsigned index, struct context **context);
void context_free(struct context *context);

/* Gives it the registers of a new context. */
void context_blank_regs(struct context *context);

/* Gives the stub a command, with the queue. */
void context_send(struct context *context, uint32_t command);

/* Waits for the stub's next post, and copies it. */
must_check int context_receive(struct context *context, struct slot_line *post);

/* Sends a command other than a resumption, and waits until it is done. */
must_check int context_ask(struct context *context, uint32_t command, struct slot_line *answer);

/* In usage.c. */

int64_t host_timeval_ns(struct timeval time);
/* Starts the CPU time of a context whose host thread has had an earlier user. Can wait. */
void context_begin_cpu_time(struct context *context);

/* In orders.c. */

/* Makes up to SLOT_ORDERS host calls in the stub. Returns the last result, or the first error. Can wait. */
must_check long context_call(struct context *context, const struct warranted_call *calls, size_t count);

/* Puts the queued order in the slot, for COMMAND_ORDERS_RETURN. */
void parting_order_send(struct context *context);

/* Ends the order at the stub's next post, and returns its error, if that is what the post says. Can wait. */
must_check int parting_order_settle(struct context *context, const struct slot_line *post);

/* In window.c. */

void window_open(struct context *context);
void window_note_prefetches(struct context *context, const struct slot_line *post);

/* Writes the queue's bounds into the slot, and starts an empty one. */
void window_hand_over(struct context *context);

/* In zygote.c. */

/* Takes the zygote's context, and starts the fiber that keeps a clean space ready. */
void zygote_adopt(struct context *context);
