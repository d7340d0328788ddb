/* Tests of platform.h with no kernel above it: `platform-tests NAME` exits with 0 if that test passes. */
#include <signal.h>
#include <sys/mman.h>

#include "tests/platform/rig.h"

enum { CALLS = 20000, THREADS = 20, XMM7_AT = 160 + 7 * 16, MXCSR_AT = 24 };

static struct stop run(struct context *context)
{
	struct stop stop;
	context_run(context, &stop);
	return stop;
}

static void results_reach_the_guest_by_both_entries(void)
{
	const char *const programs[] = {tiny_guest_trap_loop, tiny_guest_fast_loop};
	for (size_t i = 0; i < ARRAY_SIZE(programs); i++) {
		struct guest guest = guest_start(programs[i]);
		for (uint64_t result = 0; result < CALLS; result++) {
			struct stop stop = run(guest.context);
			INVARIANT(stop.reason == STOP_SYSCALL && stop.syscall.number == TINY_GUEST_CALL);
			INVARIANT(stop.syscall.args[0] == result && stop.syscall.trapped == (i == 0));
			context_set_result(guest.context, result + 1);
		}
		guest_end(guest);
	}
}

static struct context *pestered;

static void pester(struct timer *timer)
{
	context_interrupt(pestered);
	timer_arm(timer, sched_now() + 20 * NS_PER_US);
}

/* The kicks land anywhere: in the guest, in both entries, and on the way out. */
static void registers_survive_calls_and_kicks(void)
{
	struct guest guest = guest_start(tiny_guest_keep_vectors);
	struct timer timer = {.fire = pester};
	pestered = guest.context;
	pester(&timer);
	for (int interrupts = 0, calls = 0; interrupts < 2000 || calls < CALLS;) {
		struct stop stop = run(guest.context);
		INVARIANT(stop.reason == STOP_SYSCALL || stop.reason == STOP_INTERRUPT);
		++*(stop.reason == STOP_SYSCALL ? &calls : &interrupts);
	}
	timer_cancel(&timer);
}

static void faults_name_their_cause(void)
{
	struct guest guest = guest_start(tiny_guest_spin);
	context_regs(guest.context)->rip = TINY_GUEST_DATA;
	struct stop stop = run(guest.context);
	INVARIANT(stop.reason == STOP_FAULT && stop.fault.signal == SIGSEGV &&
	          stop.fault.code == SEGV_ACCERR);
	INVARIANT(stop.fault.address == TINY_GUEST_DATA);

	context_regs(guest.context)->rip = UINT64_C(1) << 60;
	stop = run(guest.context);
	INVARIANT(stop.reason == STOP_FAULT && stop.fault.signal == SIGSEGV && stop.fault.code == SI_KERNEL);
	INVARIANT(context_regs(guest.context)->rip == UINT64_C(1) << 60);
}

static uint32_t word_at(struct space *space)
{
	uint32_t word = 0;
	INVARIANT(space_read(space, uaddr_at(TINY_GUEST_DATA), &word, sizeof(word)) == sizeof(word));
	return word;
}

static void a_fork_has_its_own_memory(void)
{
	struct guest parent = guest_start(tiny_guest_trap_loop);
	struct guest child;
	uint32_t word = 7;
	INVARIANT(context_write_later(parent.context, uaddr_at(TINY_GUEST_DATA), &word, sizeof(word)));
	INVARIANT(space_fork(parent.context, &child.space, &child.context) == 0);
	INVARIANT(context_compare_swap(child.context, uaddr_at(TINY_GUEST_DATA), &word, 8) == 0 && word == 7);
	INVARIANT(word_at(parent.space) == 7 && word_at(child.space) == 8);
	INVARIANT(context_compare_swap(child.context, uaddr_at(GUEST_ADDRESS_MIN), &word, 9) == -EFAULT);

	INVARIANT(kill(space_host_pid(child.space), SIGKILL) == 0);
	INVARIANT(run(child.context).reason == STOP_LOST);
	INVARIANT(run(parent.context).reason == STOP_SYSCALL);
}

static void threads_start_with_their_siblings_vector_state(void)
{
	struct guest guest = guest_start(tiny_guest_keep_vectors);
	struct context *threads[THREADS];
	uint8_t state[FPU_STATE_MAX];
	/* Later rounds use threads that were parked, and slots whose threads have exited. */
	for (uint8_t round = 1; round <= 3; round++) {
		INVARIANT(run(guest.context).reason == STOP_SYSCALL);
		for (size_t i = 0; i < THREADS; i++)
			INVARIANT(context_create(guest.context, &threads[i]) == 0);
		for (size_t i = 0; i < THREADS; i++) {
			INVARIANT(context_get_fpu(threads[i], state) == 0 && state[XMM7_AT] == round);
			INVARIANT(run(threads[i]).reason == STOP_SYSCALL);
			context_release(threads[i]);
		}
	}
	state[MXCSR_AT + 3] = 0xff;
	INVARIANT(context_set_fpu(guest.context, state) == -EINVAL);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} tests[] = {
		{"results", results_reach_the_guest_by_both_entries},
		{"registers", registers_survive_calls_and_kicks},
		{"faults", faults_name_their_cause},
		{"fork", a_fork_has_its_own_memory},
		{"threads", threads_start_with_their_siblings_vector_state},
	};
	for (size_t i = 0; argc == 2 && i < ARRAY_SIZE(tests); i++)
		if (strcmp(argv[1], tests[i].name) == 0)
			rig_run(tests[i].run);
	return 2;
}
