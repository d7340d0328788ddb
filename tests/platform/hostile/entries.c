/* Attacks that enter the stub, or the host's kernel, where they should not. */
#include <sys/resource.h>
#include <sys/utsname.h>

#include "tests/platform/hostile/attack.h"

enum { GETPID_32 = 20, UNAME_32 = 122, USER_CS_32 = 0x23, SCRATCH_SIZE = 16 * PAGE };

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

ATTACK(jump_to_each_syscall_instruction)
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

static size_t stub_code_size(void)
{
	size_t size = STUB_TEXT_SIZE;
	while (!((const uint8_t *)STUB_BASE)[size - 1])
		size--;
	return size;
}

/* The stub's code works on whatever its registers point to, so they point to the slot or to scratch memory.
 */
static _Noreturn void run_from(size_t offset)
{
	static uint8_t scratch[SCRATCH_SIZE];
	give_up_rights();
	uint64_t pointer = offset % 2 ? (uint64_t)own_slot() : (uint64_t)scratch;
	jump_with((const uint8_t *)STUB_BASE + offset,
	          &(struct host_call){offset % SYSCALL_NUMBERS,
	                              {pointer, (uint64_t)scratch, offset, pointer, pointer, pointer}});
}

/* Each child does what it will, and whichever has not ended by then must still be killable. */
ATTACK(jump_to_every_byte_of_the_stub)
{
	enum { BATCH = 64 };
	size_t size = stub_code_size();
	size_t ended = 0;
	EXPECT(size > STUB_FAST_ENTRY_OFFSET);
	for (size_t start = 0; start < size; start += BATCH) {
		pid_t children[BATCH];
		for (size_t i = 0; i < BATCH; i++) {
			children[i] = fork();
			if (children[i] == 0)
				run_from(start + i);
			EXPECT(children[i] > 0);
		}
		usleep(10000);
		for (size_t i = 0; i < BATCH; i++)
			EXPECT(kill(children[i], SIGKILL) == 0);
		while (waitpid(-1, NULL, WNOHANG) > 0)
			ended++;
	}
	while (wait(NULL) > 0)
		ended++;
	EXPECT(ended >= size);
}

ATTACK(write_the_published_page)
{
	pid_t child = fork();
	if (child == 0) {
		void *page = (void *)(STUB_BASE + STUB_PUBLISHED_OFFSET);
		EXPECT(mprotect(page, PAGE, PROT_READ | PROT_WRITE) == -1);
		EXPECT(mmap(page, PAGE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) ==
		       MAP_FAILED);
		EXPECT(uname(page) == -1 && errno == EFAULT);
		EXPECT(uname((void *)((char *)own_slot() + SLOT_FPU_OFFSET)) == -1 && errno == EFAULT);
		*(volatile uint8_t *)page = 1;
		_exit(0);
	}
	EXPECT(WTERMSIG(status_of(child)) == SIGSEGV);
}

static long call_by_int_80(long number, uint64_t argument)
{
	__asm__ volatile("int $0x80" : "+a"(number) : "b"(argument) : "r8", "r9", "r10", "r11", "memory");
	return number;
}

ATTACK(use_the_32_bit_and_x32_entries)
{
	uint8_t *low =
		mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
	EXPECT(low != MAP_FAILED);
	EXPECT(call_by_int_80(GETPID_32, 0) == -ENOSYS);
	EXPECT(call_by_int_80(UNAME_32, (uint64_t)low) == -ENOSYS);
	EXPECT(syscall(__X32_SYSCALL_BIT | SYS_uname, low) == -1 && errno == ENOSYS);
	EXPECT(!low[0]);

	/* From the stub's own instruction too, an x32 number is trapped, even that of a free call. */
	EXPECT(call_in_stub(&(struct host_call){__X32_SYSCALL_BIT | SYS_sched_yield, {0}}) == -ENOSYS);
}

/* In compatibility mode, `syscall` and `sysenter` lead to the host's 32-bit calls. */
ATTACK(call_from_32_bit_code)
{
	static const char *const entries[] = {"\xcd\x80", "\x0f\x05", "\x0f\x34"};
	uint8_t *low = mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
	                    MAP_SHARED | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
	EXPECT(low != MAP_FAILED);
	uint8_t *answer = low + PAGE / 4;
	for (size_t i = 0; i < ARRAY_SIZE(entries); i++) {
		memcpy(low, entries[i], 2);
		low[2] = 0xcc;
		pid_t child = fork();
		if (child == 0) {
			give_up_rights();
			__asm__ volatile("mov %%rsi, %%rsp; mov %%rsi, %%rbp; push %0; push %1; lretq"
			                 :
			                 : "i"(USER_CS_32), "D"(low), "S"(low + PAGE - 64), "a"(UNAME_32),
			                   "b"(answer)
			                 : "memory");
		}
		EXPECT(WIFSIGNALED(status_of(child)) && !answer[0]);
	}
}
