/*
 * A guest that attacks the stub in its own address space: `hostile-guest NAME` exits with 0 if the attack of
 * that name harmed nothing but the process that made it. It runs only in the sandbox.
 */
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/compiler.h"
#include "platform/systrap/filter.h"
#include "platform/systrap/layout.h"

#define EXPECT(condition) ((condition) ? (void)0 : fail(#condition, __LINE__))

enum { PAGE = 4096, PATTERN = 0x5a, ROUNDS = 20 };

/* Shared with each attacker. A host call that got through would change it. */
static uint8_t *witness;

static _Noreturn void fail(const char *condition, int line)
{
	fprintf(stderr, "line %d: %s is false\n", line, condition);
	_exit(1);
}

static bool witness_is_intact(void)
{
	return witness[0] == PATTERN && !memcmp(witness, witness + 1, PAGE - 1);
}

static int status_of(pid_t child)
{
	int status = 0;
	EXPECT(child > 0 && waitpid(child, &status, 0) == child);
	return status;
}

static void expect_killed(pid_t child)
{
	int status = status_of(child);
	EXPECT(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
	EXPECT(witness_is_intact());
}

static _Noreturn void jump_with(const void *target, const struct host_call *call)
{
	register uint64_t r10 __asm__("r10") = call->args[3];
	register uint64_t r8 __asm__("r8") = call->args[4];
	register uint64_t r9 __asm__("r9") = call->args[5];
	__asm__ volatile("jmp *%0"
	                 :
	                 : "b"(target), "a"(call->number), "D"(call->args[0]), "S"(call->args[1]),
	                   "d"(call->args[2]), "r"(r10), "r"(r8), "r"(r9)
	                 : "memory");
	__builtin_unreachable();
}

/* Calls that the filter refuses, calls that need an order, and the free ones aimed outside their areas. */
static void try_each_call_at(const uint8_t *instruction)
{
	const uint64_t page = (uint64_t)witness;
	const struct host_call calls[] = {
		{SYS_uname, {page}},
		{SYS_getrandom, {page, PAGE}},
		{SYS_read, {STUB_FILE_FD, page, PAGE}},
		{SYS_openat, {(uint64_t)-100, (uint64_t) "/", 0}},
		{SYS_execve, {(uint64_t) "/bin/true"}},
		{SYS_rt_sigreturn, {0}},
		{SYS_rt_sigprocmask, {SIG_BLOCK, page, page, 8}},
		{SYS_madvise, {page, PAGE, MADV_REMOVE}},
		{SYS_mincore, {page, PAGE, page}},
		{SYS_getrusage, {RUSAGE_THREAD, page}},
		{SYS_sigaltstack, {0, page}},
		{SYS_mprotect, {STUB_BASE, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC}},
		{SYS_mmap, {0, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS}},
		{SYS_clone, {STUB_FORK_FLAGS}},
		{STUB_HELLO_CALL, {UINT64_MAX}},
		{SYS_futex, {page, 1 /* FUTEX_WAKE */, 1}},
		{SYS_futex, {STUB_BASE + STUB_BELLS_OFFSET, 5 /* FUTEX_WAKE_OP */, 1, 1, page}},
	};
	for (size_t i = 0; i < ARRAY_SIZE(calls); i++) {
		pid_t child = fork();
		if (child == 0)
			jump_with(instruction, &calls[i]);
		expect_killed(child);
	}
}

static void jump_to_each_syscall_instruction(void)
{
	const uint8_t *stub = (const uint8_t *)STUB_BASE;
	int found = 0;
	for (size_t at = 0; at + 2 < STUB_TEXT_SIZE; at++) {
		if (stub[at] == 0x0f && stub[at + 1] == 0x05) {
			try_each_call_at(stub + at);
			found++;
		}
	}
	EXPECT(found > 0);
}

static struct slot *own_slot(void)
{
	struct slot *slot;
	__asm__ volatile("rdgsbase %0" : "=r"(slot));
	return slot;
}

static const uint8_t *first_syscall_instruction(void)
{
	const uint8_t *found = memmem((const void *)STUB_BASE, STUB_TEXT_SIZE, "\x0f\x05", 2);
	EXPECT(found);
	return found;
}

/* The order is real and is still in the slot, but it has been used. */
static void replay_an_order(void)
{
	pid_t child = fork();
	if (child == 0) {
		EXPECT(madvise(witness, PAGE, MADV_REMOVE) == 0);
		struct host_call order = own_slot()->orders[0];
		EXPECT(order.number == SYS_madvise);
		memset(witness, PATTERN, PAGE);
		jump_with(first_syscall_instruction(), &order);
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
static void alter_an_order(void)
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

static void write_the_published_page(void)
{
	pid_t child = fork();
	if (child == 0) {
		void *page = (void *)(STUB_BASE + STUB_PUBLISHED_OFFSET);
		EXPECT(mprotect(page, PAGE, PROT_READ | PROT_WRITE) == -1);
		EXPECT(mmap(page, PAGE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) ==
		       MAP_FAILED);
		EXPECT(uname(page) == -1 && errno == EFAULT);
		*(volatile uint8_t *)page = 1;
		_exit(0);
	}
	EXPECT(WTERMSIG(status_of(child)) == SIGSEGV);
}

static void use_the_other_entries(void)
{
	long result = 20; /* getpid, by the 32-bit numbers */
	__asm__ volatile("int $0x80" : "+a"(result) : : "r8", "r9", "r10", "r11", "memory");
	EXPECT(result == -ENOSYS);
	EXPECT(syscall(__X32_SYSCALL_BIT | SYS_getpid) == -1 && errno == ENOSYS);
}

/* A thread that sleeps inside the stub never answers a kick. SIGKILL must end it all the same. */
static void resist_the_kick(void)
{
	int ready[2];
	char byte;
	EXPECT(pipe(ready) == 0);
	pid_t child = fork();
	if (child == 0) {
		uint32_t *word = (uint32_t *)(void *)((char *)own_slot() + SLOT_FPU_OFFSET);
		EXPECT(write(ready[1], "", 1) == 1);
		jump_with(first_syscall_instruction(),
		          &(struct host_call){SYS_futex, {(uint64_t)word, 0, *word}});
	}
	EXPECT(read(ready[0], &byte, 1) == 1);
	usleep(20000);
	EXPECT(kill(child, SIGKILL) == 0);
	expect_killed(child);
}

/* Posts a call as the stub would, and then never obeys the order that it leads to. */
static _Noreturn void post_and_stall(uint32_t number, uint64_t first, uint64_t second, uint64_t third)
{
	struct slot_line *line = &own_slot()->line;
	*line = (struct slot_line){
		.number = number, .post.event = EVENT_SYSCALL, .args = {first, second, third}};
	atomic_store(&line->turn, TURN_POSTED);
	jump_with(first_syscall_instruction(),
	          &(struct host_call){SYS_futex,
	                              {(uint64_t)&own_slot()->ticket, 0, (uint32_t)own_slot()->ticket}});
}

static void stall_in_an_order(void)
{
	pid_t child = fork();
	if (child == 0)
		post_and_stall(SYS_madvise, (uint64_t)witness, PAGE, MADV_NORMAL);
	for (int i = 0; i < ROUNDS; i++) /* each of these calls has a worker look at every slot */
		EXPECT(usleep(2000) == 0);
	EXPECT(kill(child, SIGKILL) == 0);
	expect_killed(child);
}

static _Noreturn void keep_clearing(void *page)
{
	for (;;)
		explicit_bzero(page, PAGE);
}

/* Silences the bells that all stubs share, while this process makes calls that need them. */
static void tamper_with_the_bells(void)
{
	pid_t child = fork();
	if (child == 0)
		keep_clearing((void *)(STUB_BASE + STUB_BELLS_OFFSET));
	for (int i = 0; i < ROUNDS; i++)
		EXPECT(usleep(100) == 0);
	EXPECT(kill(child, SIGKILL) == 0);
	expect_killed(child);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} attacks[] = {
		{"jump", jump_to_each_syscall_instruction},
		{"replay", replay_an_order},
		{"alter", alter_an_order},
		{"publish", write_the_published_page},
		{"entries", use_the_other_entries},
		{"resist", resist_the_kick},
		{"stall", stall_in_an_order},
		{"bells", tamper_with_the_bells},
	};
	witness = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	EXPECT(witness != MAP_FAILED && argc == 2);
	memset(witness, PATTERN, PAGE);
	for (size_t i = 0; i < ARRAY_SIZE(attacks); i++) {
		if (strcmp(argv[1], attacks[i].name) == 0) {
			attacks[i].run();
			return 0;
		}
	}
	return 2;
}
