/* Syscall instructions that run often. The sandbox patches them, and running them must not show it. */
#include <asm/prctl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "tests/syscalls/harness.h"

enum { HOT = 500, THREADS = 4 };

/* Each makes the syscall whose number is its last argument, and differs in the instructions that follow. */
typedef long site_function(long first, long second, long third, long number);
site_function site_then_compare, site_then_return, site_then_move, site_then_branch, site_in_page_of_its_own;

/* These two go to the instruction after a syscall without making it, and return `value`. */
long skip_to_compare(long value), skip_to_return(long value);

/* Makes getpid with the carry flag set, and returns the flag. */
long carry_after_call(void);

extern const char after_compare_site[];

__asm__(".text\n"
        "site_then_compare: mov %rcx, %rax; syscall\n"
        "after_compare_site: cmp $-4096, %rax; ret\n"
        "site_then_return: mov %rcx, %rax; syscall\n"
        "1: ret; nopl 0(%rax)\n"
        "site_then_move: mov %rcx, %rax; syscall; mov %eax, %edx; movslq %edx, %rax; ret\n"
        "site_then_branch: mov %rcx, %rax; syscall; test %eax, %eax; js 2f; ret\n"
        "2: mov $-1, %rax; ret\n"
        "skip_to_compare: mov %rdi, %rax; jmp after_compare_site\n"
        "skip_to_return: mov %rdi, %rax; jmp 1b\n"
        "carry_after_call: mov $39, %eax; stc; syscall; mov $0, %eax; adc %eax, %eax; ret\n"
        ".balign 4096\n"
        "site_in_page_of_its_own: mov %rcx, %rax; syscall; cmp $-4096, %rax; ret\n"
        ".balign 4096\n");

static void heat(site_function *site)
{
	for (long i = 0, pid = getpid(); i < HOT; i++)
		CHECK_EQ(site(0, 0, 0, SYS_getpid), pid);
}

TEST(one_site_carries_many_calls)
{
	site_function *const sites[] = {site_then_compare, site_then_return, site_then_move,
	                                site_then_branch};
	for (size_t i = 0; i < ARRAY_SIZE(sites); i++) {
		heat(sites[i]);
		CHECK_EQ(sites[i](0, 0, 0, SYS_getppid), getppid());
		CHECK_EQ(sites[i](-1, 0, 0, SYS_close), sites[i] == site_then_branch ? -1 : -EBADF);
		CHECK_EXITS(SPAWN(heat(sites[i])), 0);
	}
	for (int i = 0; i < HOT; i++)
		CHECK_EQ(carry_after_call(), 1);
}

TEST(the_heap_grows_past_any_place_that_a_site_could_jump_to)
{
	enum { STEP = 64 << 20, STEPS = 40 };
	heat(site_then_compare);
	for (int i = 0; i < STEPS; i++)
		OK(sbrk(STEP));
	heat(site_then_compare);
}

TEST(code_may_jump_to_the_instruction_after_a_site)
{
	heat(site_then_compare);
	heat(site_then_return);
	for (long i = 0; i < HOT; i++) {
		CHECK_EQ(skip_to_compare(i), i);
		CHECK_EQ(skip_to_return(i), i);
	}
	heat(site_then_compare);
}

static void count_step(int signal)
{
	static int steps;
	CHECK(++steps < 100);
}

TEST(a_program_can_step_through_a_hot_site)
{
	pid_t self = getpid();
	heat(site_then_compare);
	signal(SIGTRAP, count_step);
	__asm__ volatile("pushf; orq $0x100, (%%rsp); popf" ::: "memory", "cc");
	long result = site_then_compare(0, 0, 0, SYS_getpid);
	__asm__ volatile("pushf; andq $~0x100, (%%rsp); popf" ::: "memory", "cc");
	CHECK_EQ(result, self);
}

TEST(what_is_written_over_a_hot_site_through_proc_stays)
{
	static const uint8_t return_seven[] = {0xb8, 7, 0, 0, 0, 0xc3};
	heat(site_in_page_of_its_own);
	off_t site = (off_t)site_in_page_of_its_own;
	OK(pwrite(OK(open("/proc/self/mem", O_RDWR)), return_seven, sizeof(return_seven), site));
	OK(mprotect((void *)site, TEST_PAGE, PROT_READ | PROT_WRITE | PROT_EXEC));
	CHECK_EQ(site_in_page_of_its_own(0, 0, 0, SYS_getpid), 7);
}

TEST(bytes_of_a_hot_site_can_be_saved_and_put_back_through_proc)
{
	heat(site_then_compare);
	int memory = OK(open("/proc/self/mem", O_RDWR));
	off_t site = (off_t)after_compare_site - 2;
	uint8_t saved;
	OK(pread(memory, &saved, 1, site));
	OK(pwrite(memory, "\xcc", 1, site));
	OK(pwrite(memory, &saved, 1, site));
	heat(site_then_compare);
}

static void *heat_all(void *unused)
{
	heat(site_then_compare);
	heat(site_then_return);
	heat(site_then_move);
	heat(site_then_branch);
	return NULL;
}

static void *heat_for_ever(void *unused)
{
	for (;;)
		heat(site_then_compare);
	return NULL;
}

/* libc takes other memory if it may not. */
TEST(a_growing_heap_harms_no_thread_at_a_hot_site)
{
	heat(site_then_compare);
	pthread_t threads[3];
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		CHECK_EQ(pthread_create(&threads[i], NULL, heat_for_ever, NULL), 0);
	for (int i = 0; i < 40 && (long)sbrk(64 << 20) != -1; i++)
		sleep_ms(1);
	heat(site_then_compare);
}

static atomic_int sleeper;

static void *read_one_byte(void *fd)
{
	char byte;
	sleeper = gettid();
	CHECK_EQ(site_then_compare(*(int *)fd, (long)&byte, 1, SYS_read), 1);
	return NULL;
}

static pthread_t start_sleeper(int *fd)
{
	pthread_t thread;
	CHECK_EQ(pthread_create(&thread, NULL, read_one_byte, fd), 0);
	while (!sleeper)
		sleep_ms(1);
	wait_until_asleep(sleeper);
	return thread;
}

TEST(threads_may_run_and_sleep_in_a_site_as_it_gets_hot)
{
	int ends[2];
	pthread_t threads[THREADS + 1];
	OK(pipe(ends));
	threads[THREADS] = start_sleeper(&ends[0]);
	for (int i = 0; i < THREADS; i++)
		CHECK_EQ(pthread_create(&threads[i], NULL, heat_all, NULL), 0);
	for (int i = 0; i < THREADS; i++)
		CHECK_EQ(pthread_join(threads[i], NULL), 0);
	OK(write(ends[1], "", 1));
	CHECK_EQ(pthread_join(threads[THREADS], NULL), 0);
}

static atomic_long interrupted_at;

static void note_place(int signal, siginfo_t *info, void *context)
{
	interrupted_at = ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
}

TEST(a_handler_sees_the_original_address)
{
	struct sigaction action = {.sa_sigaction = note_place, .sa_flags = SA_SIGINFO | SA_RESTART};
	OK(sigaction(SIGUSR1, &action, NULL));
	for (int i = 0; i < HOT; i++) {
		CHECK_EQ(site_then_compare(getpid(), SIGUSR1, 0, SYS_kill), 0);
		CHECK_EQ(atomic_exchange(&interrupted_at, 0), after_compare_site);
	}

	int ends[2];
	OK(pipe(ends));
	pthread_t thread = start_sleeper(&ends[0]);
	CHECK_EQ(pthread_kill(thread, SIGUSR1), 0);
	while (!interrupted_at)
		sleep_ms(1);
	CHECK_EQ(interrupted_at, after_compare_site - 2);
	OK(write(ends[1], "", 1));
	CHECK_EQ(pthread_join(thread, NULL), 0);
}

TEST(the_code_that_ends_a_handler_keeps_its_bytes)
{
	struct sigaction action = {.sa_sigaction = note_place, .sa_flags = SA_SIGINFO};
	OK(sigaction(SIGUSR1, &action, NULL));
	for (int i = 0; i < HOT; i++)
		OK(raise(SIGUSR1));
	OK(sigaction(SIGUSR1, NULL, &action));
	CHECK_MEM((const void *)action.sa_restorer, "\x48\xc7\xc0\x0f\0\0\0\x0f\x05", 9);
}

TEST(a_program_may_use_gs)
{
	static long words[512] = {1234};
	long seen = -1;
	heat(site_then_compare);
	OK(syscall(SYS_arch_prctl, ARCH_GET_GS, &seen));
	CHECK_EQ(seen, 0);
	OK(syscall(SYS_arch_prctl, ARCH_SET_GS, words));
	heat(site_then_compare);
	__asm__ volatile("mov %%gs:0, %0" : "=r"(seen));
	CHECK_EQ(seen, 1234);
	for (size_t i = 1; i < ARRAY_SIZE(words); i++)
		CHECK_EQ(words[i], 0);
}

TEST(code_that_is_made_writable_has_its_own_bytes)
{
	uint8_t *code = (uint8_t *)site_in_page_of_its_own;
	uint8_t before[16];
	memcpy(before, code, sizeof(before));
	heat(site_in_page_of_its_own);
	OK(mprotect(code, TEST_PAGE, PROT_READ | PROT_WRITE | PROT_EXEC));
	CHECK_MEM(code, before, sizeof(before));
	heat(site_in_page_of_its_own);
	CHECK_MEM(code, before, sizeof(before));
}

static void *read_at_a_hot_site(void *fd)
{
	char byte;
	return (void *)site_then_compare((long)fd, (long)&byte, 1, SYS_read);
}

/* The sandbox keeps code of its own in the one anonymous mapping that is executable. */
TEST(a_program_may_map_over_what_it_never_asked_for)
{
	int ends[2];
	pthread_t reader;
	OK(pipe(ends));
	for (int i = 0; i < HOT; i++)
		CHECK_EQ(site_then_compare(0, 0, 0, SYS_getppid), getppid());
	CHECK_EQ(pthread_create(&reader, NULL, read_at_a_hot_site, (void *)(long)ends[0]), 0);
	sleep_ms(50);
	for (char *rest = (char *)read_file("/proc/self/maps"), *line; (line = strsep(&rest, "\n"));) {
		if (!strstr(line, " r-xp ") || strpbrk(line, "/["))
			continue;
		uintptr_t start = strtoul(line, &line, 16), end = strtoul(line + 1, NULL, 16);
		OK(mmap((void *)start, end - start, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
		        0));
	}
	CHECK_EQ(site_then_compare(0, 0, 0, SYS_getppid), getppid());
	OK(write(ends[1], "", 1));
	void *count;
	CHECK_EQ(pthread_join(reader, &count), 0);
	CHECK_EQ(count, 1);
}
