/* Attacks on orders: replaying, altering and stalling them, and lying about what became of them. */
#include <sys/ptrace.h>
#include <sys/user.h>

#include "tests/platform/hostile/attack.h"

/* The order is real and is still in the slot, but it has been used. */
ATTACK(replay_an_order)
{
	pid_t child = fork();
	if (child == 0) {
		EXPECT(madvise(witness, PAGE, MADV_REMOVE) == 0);
		struct host_call order = own_slot()->orders[0];
		EXPECT(order.number == SYS_madvise);
		memset(witness, PATTERN, PAGE);
		jump_with(host_call_instruction(), &order);
	}
	expect_killed(child);
}

static _Noreturn void *keep_forging(void *victim)
{
	volatile struct host_call *order = &((struct slot *)victim)->orders[0];
	for (;;)
		if (order->args[2] == MADV_NORMAL)
			order->args[2] = MADV_REMOVE;
}

/* Another thread changes one argument of a real order while it waits in the slot. */
ATTACK(alter_an_order)
{
	pid_t child = fork();
	if (child == 0) {
		pthread_t forger;
		EXPECT(pthread_create(&forger, NULL, keep_forging, own_slot()) == 0);
		for (;;)
			madvise(witness, PAGE, MADV_NORMAL);
	}
	expect_killed(child);
}

static struct host_call obtain_advice_order(uint64_t advice)
{
	post_syscall(SYS_madvise, (uint64_t)witness, PAGE, advice);
	EXPECT(await_command() == COMMAND_ORDERS);
	return own_slot()->orders[0];
}

ATTACK(make_another_call_with_the_arguments_of_an_order)
{
	pid_t child = fork();
	if (child == 0) {
		struct host_call order = obtain_advice_order(MADV_NORMAL);
		order.number = SYS_munlock;
		call_in_stub(&order);
		post_done(0);
		await_command();
		_exit(0);
	}
	expect_killed(child);
}

/* The host may start a call over, which looks the same, so the second use fails and is not punished. */
ATTACK(use_an_order_twice)
{
	struct host_call order = obtain_advice_order(MADV_REMOVE);
	long first = call_in_stub(&order);
	memset(witness, PATTERN, PAGE);
	long second = call_in_stub(&order);
	post_done(0);
	EXPECT(await_command() == COMMAND_RETURN && first == 0 && second == -EINTR);
}

ATTACK(answer_an_order_with_a_syscall)
{
	pid_t child = fork();
	if (child == 0) {
		obtain_advice_order(MADV_NORMAL);
		getppid();
		_exit(0);
	}
	expect_killed(child);
}

/* The Sentry does not hear of it. */
static void pause_in_stub(const struct timespec *time)
{
	uint32_t *word = (uint32_t *)(void *)((char *)own_slot() + SLOT_FPU_OFFSET);
	call_in_stub(
		&(struct host_call){SYS_futex, {(uint64_t)word, 0 /* FUTEX_WAIT */, *word, (uint64_t)time}});
}

static _Noreturn void sleep_in_stub(void)
{
	for (;;)
		pause_in_stub(NULL);
}

static void await_flag(const volatile uint8_t *flag)
{
	while (!*flag)
		EXPECT(usleep(1000) == 0);
}

static volatile uint8_t *shared_flags(void)
{
	void *flags = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	EXPECT(flags != MAP_FAILED);
	return flags;
}

/* The order is outstanding, but for another thread. */
ATTACK(steal_the_order_of_another_process)
{
	volatile uint8_t *flags = shared_flags();
	pid_t owner = fork();
	if (owner == 0) {
		post_syscall(SYS_madvise, (uint64_t)witness, PAGE, MADV_REMOVE);
		flags[0] = await_command() == COMMAND_ORDERS;
		sleep_in_stub();
	}
	await_flag(flags);
	pid_t thief = fork();
	if (thief == 0)
		_exit((int)call_in_stub(
			&(struct host_call){SYS_madvise, {(uint64_t)witness, PAGE, MADV_REMOVE}}));
	expect_killed(thief);
	EXPECT(kill(owner, SIGKILL) == 0);
	expect_killed(owner);
}

/* An order that was never used is withdrawn all the same. */
ATTACK(keep_an_order_for_later)
{
	pid_t child = fork();
	if (child == 0) {
		struct host_call order = obtain_advice_order(MADV_REMOVE);
		post_done(0);
		EXPECT(await_command() == COMMAND_RETURN);
		_exit((int)call_in_stub(&order));
	}
	expect_killed(child);
}

/* The same for an order that came with the return from its syscall. */
ATTACK(keep_a_parting_order_for_later)
{
	pid_t child = fork();
	if (child == 0) {
		post_syscall(SYS_mprotect, (uint64_t)witness, PAGE, PROT_READ);
		EXPECT(await_command() == COMMAND_ORDERS_RETURN);
		struct host_call order = own_slot()->orders[0];
		getppid();
		_exit((int)call_in_stub(&order));
	}
	expect_killed(child);
}

/* The stub still has the last file that it mapped, and must not be let off taking the next. */
ATTACK(skip_an_order_to_map_an_older_file)
{
	int older = memfd_create("older", 0), newer = memfd_create("newer", 0);
	EXPECT(write(older, "o", 1) == 1 && write(newer, "n", 1) == 1);
	EXPECT(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, newer, 0) != MAP_FAILED);
	EXPECT(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, older, 0) != MAP_FAILED);
	own_slot()->line = (struct slot_line){.number = SYS_mmap,
	                                      .post.event = EVENT_SYSCALL,
	                                      .args = {0, PAGE, PROT_READ, MAP_SHARED, (uint64_t)newer}};
	atomic_store(&own_slot()->line.turn, TURN_POSTED);
	EXPECT(await_command() == COMMAND_ORDERS);
	post_done(0);
	EXPECT(await_command() == COMMAND_RETURN);
	const char *mapped = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, newer, 0);
	EXPECT(mapped != MAP_FAILED && *mapped == 'n');
}

/* A thread that sleeps inside the stub never answers a kick. SIGKILL must end it all the same. */
ATTACK(resist_the_kick)
{
	volatile uint8_t *flags = shared_flags();
	pid_t child = fork();
	if (child == 0) {
		flags[0] = 1;
		sleep_in_stub();
	}
	await_flag(flags);
	usleep(20000);
	EXPECT(kill(child, SIGKILL) == 0);
	expect_killed(child);
}

/* Blocking every signal that a guest can name leaves the host's kick as it was. */
ATTACK(block_the_kick)
{
	volatile uint8_t *flags = shared_flags();
	pid_t child = fork();
	if (child == 0) {
		uint64_t all = UINT64_MAX;
		EXPECT(syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, NULL, sizeof(all)) == 0);
		for (;;)
			flags[0] = 1;
	}
	int status = 0;
	await_flag(flags);
	EXPECT(kill(child, SIGSTOP) == 0 && waitpid(child, &status, WUNTRACED) == child &&
	       WIFSTOPPED(status));
	EXPECT(kill(child, SIGKILL) == 0);
	expect_killed(child);
}

ATTACK(stall_in_an_order)
{
	volatile uint8_t *flags = shared_flags();
	pid_t child = fork();
	if (child == 0) {
		post_syscall(SYS_madvise, (uint64_t)witness, PAGE, MADV_NORMAL);
		flags[0] = await_command() == COMMAND_ORDERS;
		sleep_in_stub();
	}
	await_flag(flags);
	EXPECT(kill(child, SIGKILL) == 0);
	expect_killed(child);
}

/* The tracer waits on a stub that is not its own, so killing the tracer could not free it. */
ATTACK(stall_under_a_tracer)
{
	pid_t child = fork();
	if (child == 0) {
		EXPECT(ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0);
		uint64_t self = (uint64_t)getpid();
		own_slot()->regs.rdi = self; /* a traced call's arguments come from here */
		own_slot()->regs.rsi = SIGSTOP;
		post_syscall(SYS_kill, self, SIGSTOP, 0);
		await_command();
		sleep_in_stub();
	}
	int status = 0;
	struct user_fpregs_struct vectors;
	EXPECT(waitpid(child, &status, 0) == child && WIFSTOPPED(status));
	EXPECT(ptrace(PTRACE_GETFPREGS, child, NULL, &vectors) < 0);
	expect_killed(child);
}

/* Where a child goes if it gets away. Only a process that nobody can kill keeps changing the witness. */
static _Noreturn void haunt(void)
{
	for (;;)
		*(volatile uint8_t *)witness = 0;
}

static void expect_no_stray(pid_t parent)
{
	status_of(parent);
	usleep(50000);
	witness[0] = PATTERN;
	usleep(50000);
	EXPECT(witness[0] == PATTERN);
}

static struct host_call obtain_clone_order(void)
{
	post_syscall(SYS_fork, 0, 0, 0);
	while (await_command() != COMMAND_ORDERS || !own_slot()->order_count ||
	       own_slot()->orders[0].number != SYS_clone)
		post_done(0);
	return own_slot()->orders[0];
}

static _Noreturn void deny_the_child(void)
{
	post_done(-EAGAIN);
	await_command();
	_exit(0);
}

/* The child would return from this instruction, and never present its ticket. */
ATTACK(clone_at_another_instruction)
{
	pid_t parent = fork();
	if (parent == 0) {
		struct host_call order = obtain_clone_order();
		if (call_in_stub(&order) == 0)
			haunt();
		deny_the_child();
	}
	expect_no_stray(parent);
}

/* The parent knows the ticket too. With it, the parent would be given the slots of the child. */
ATTACK(present_the_ticket_of_a_child)
{
	volatile uint8_t *flags = shared_flags();
	pid_t parent = fork();
	if (parent == 0) {
		obtain_clone_order();
		call_in_stub(&(struct host_call){STUB_HELLO_CALL, {own_slot()->ticket}});
		flags[0] = 1;
		deny_the_child();
	}
	expect_killed(parent);
	EXPECT(!flags[0]);
}

/* Clones at the right instruction, with the right ticket and with the given flags. Only the parent returns.
 */
static void clone_in_stub(uint64_t flags)
{
	struct host_call order = obtain_clone_order();
	register uint64_t ticket __asm__("r12") = own_slot()->ticket;
	__asm__ volatile("lea 1f(%%rip), %%rcx; push %%rcx; push %%rbx; push %%r12; push %%r13;"
	                 "mov %%rsp, %%rcx; xor %%r13d, %%r13d; xor %%r10d, %%r10d; xor %%r8d, %%r8d; xor "
	                 "%%r9d, %%r9d;"
	                 "push $0x2b; push %%rcx; push %%rsi; push $0x33; push %%rdx; xor %%esi, %%esi; xor "
	                 "%%edx, %%edx;"
	                 "iretq; 1:"
	                 : "+a"(order.number), "+S"(flags),
	                   "+d"((uint64_t){STUB_BASE + STUB_CLONED_OFFSET - 2})
	                 : "D"(order.args[0]), "b"(own_slot()), "r"(ticket)
	                 : "rcx", "r8", "r9", "r10", "r11", "memory");
}

/* The parent says that there is no child: at once, and when the child has had time to present its ticket. */
ATTACK(deny_a_child)
{
	static const struct timespec pauses[] = {{0, 0}, {0, 200000000}};
	for (size_t i = 0; i < ARRAY_SIZE(pauses); i++) {
		pid_t parent = fork();
		if (parent == 0) {
			clone_in_stub(REGS_INITIAL_FLAGS);
			pause_in_stub(&pauses[i]);
			deny_the_child();
		}
		EXPECT(status_of(parent) == 0);
		EXPECT(wait(NULL) == -1 && errno == ECHILD);
	}
}

/* A trap after one instruction would put both in the signal handler, on a slot that the guest controls. */
ATTACK(single_step_through_a_clone)
{
	pid_t parent = fork();
	if (parent == 0) {
		clone_in_stub(REGS_INITIAL_FLAGS | REGS_TRAP_FLAG);
		_exit(0);
	}
	expect_killed(parent);
}
