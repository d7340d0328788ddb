/* What a signal handler finds on its stack, and what returning from it restores. */
#include <setjmp.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <ucontext.h>
#include <xmmintrin.h>

#include "tests/syscalls/signal_helpers.h"

enum { ROUND_UP = 0x4000, DEFAULT_MXCSR = 0x1f80, WRITE_FAULT = 2, PAGE_FAULT = 14 };

#define AUTODISARM ((int)(1U << 31))

static char alternate[1 << 16];
static ucontext_t seen;
static stack_t stack_in_handler;
static sigjmp_buf escape;

static void set_alternate_stack(int flags)
{
	OK(sigaltstack(&(stack_t){.ss_sp = alternate, .ss_flags = flags, .ss_size = sizeof(alternate)},
	               NULL));
}

static void record_and_escape(int number, siginfo_t *info, void *context)
{
	caught.info = *info;
	seen.uc_mcontext = ((ucontext_t *)context)->uc_mcontext;
	siglongjmp(escape, 1);
}

TEST(a_fault_gives_its_address_and_cause)
{
	volatile char *page = OK(mmap(NULL, TEST_PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	handle_signal(SIGSEGV, record_and_escape, 0);
	if (!sigsetjmp(escape, 1))
		page[5] = 1;
	CHECK_EQ(caught.info.si_code, SEGV_ACCERR);
	CHECK_EQ(caught.info.si_addr, page + 5);
	CHECK_EQ(seen.uc_mcontext.gregs[REG_CR2], page + 5);
	CHECK_EQ(seen.uc_mcontext.gregs[REG_TRAPNO], PAGE_FAULT);
	CHECK(seen.uc_mcontext.gregs[REG_ERR] & WRITE_FAULT);
}

TEST(a_fault_kills_though_it_is_blocked_or_ignored)
{
	OK(setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}));
	pid_t blocker = SPAWN(catch_signal(SIGILL, 0); block_signal(SIGILL); __asm__ volatile("ud2"));
	CHECK_EQ(WTERMSIG(await_status(blocker, 0)), SIGILL);
	pid_t ignorer = SPAWN(signal(SIGTRAP, SIG_IGN); __asm__ volatile("int3"));
	CHECK_EQ(WTERMSIG(await_status(ignorer, 0)), SIGTRAP);
}

static void skip_and_edit(int number, siginfo_t *info, void *context)
{
	mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;
	machine->gregs[REG_RIP] += 2;
	machine->gregs[REG_RAX] = -512; /* the kernel's own ERESTARTSYS */
	machine->fpregs->_xmm[3].element[0] += 1;
	sigaddset(&((ucontext_t *)context)->uc_sigmask, SIGUSR2);
}

TEST(a_handler_can_change_what_it_returns_to)
{
	handle_signal(SIGILL, skip_and_edit, SA_RESTART);
	long rax = 0;
	int lane = 41;
	__asm__ volatile("movd %1, %%xmm3; ud2; movd %%xmm3, %1"
	                 : "+a"(rax), "+r"(lane)
	                 :
	                 : "xmm3", "memory");
	CHECK_EQ(rax, -512);
	CHECK_EQ(lane, 42);
	CHECK(is_blocked(SIGUSR2));
}

static void round_towards_zero(int number, siginfo_t *info, void *context)
{
	((ucontext_t *)context)->uc_mcontext.fpregs->cwd = 0xf7f;
}

/* A handler starts with the x87 unit unused. */
static void check_edit_of_unused_state(int number, siginfo_t *info, void *context)
{
	raise(SIGUSR1);
	uint16_t control;
	__asm__ volatile("fnstcw %0" : "=m"(control));
	CHECK_EQ(control, 0xf7f);
}

TEST(a_handler_can_change_state_that_was_never_used)
{
	handle_signal(SIGUSR1, round_towards_zero, 0);
	handle_signal(SIGUSR2, check_edit_of_unused_state, 0);
	for (int round = 0; round < 200; round++)
		raise(SIGUSR2);
}

static void check_vector_state(int number, siginfo_t *info, void *context)
{
	const char *state = (const char *)((ucontext_t *)context)->uc_mcontext.fpregs;
	const struct _fpx_sw_bytes *description = (const void *)(state + 464);
	CHECK_EQ((uintptr_t)state % 64, 0);
	CHECK_EQ((uintptr_t)context % 16, 0);
	CHECK_EQ(description->magic1, FP_XSTATE_MAGIC1);
	CHECK_EQ(*(const uint32_t *)(state + description->xstate_size), FP_XSTATE_MAGIC2);
	CHECK_EQ(((ucontext_t *)context)->uc_mcontext.fpregs->mxcsr, DEFAULT_MXCSR | ROUND_UP);
	CHECK_EQ(_mm_getcsr(), DEFAULT_MXCSR);
	caught.count++;
}

TEST(a_handler_starts_with_fresh_vector_state)
{
	handle_signal(SIGUSR1, check_vector_state, 0);
	/* Often enough for the call's site to be patched. */
	for (int round = 0; round < 200; round++) {
		_mm_setcsr(DEFAULT_MXCSR | ROUND_UP);
		raise(SIGUSR1);
		CHECK_EQ(_mm_getcsr(), DEFAULT_MXCSR | ROUND_UP);
	}
	CHECK_EQ(caught.count, 200);
}

static void wipe_wide_registers(int number, siginfo_t *info, void *context)
{
	__asm__ volatile("vzeroall" ::: "xmm7");
}

TEST(the_upper_halves_of_registers_survive_a_handler)
{
	if (!__builtin_cpu_supports("avx"))
		skip("no AVX");
	handle_signal(SIGTRAP, wipe_wide_registers, 0);
	uint64_t before[4] = {1, 2, 3, 4}, after[4];
	__asm__ volatile("vmovdqu %1, %%ymm7; int3; vmovdqu %%ymm7, %0" : "=m"(after) : "m"(before) : "xmm7");
	CHECK_MEM(after, before, sizeof(before));
}

static void record_stack(int number, siginfo_t *info, void *context)
{
	CHECK_RANGE(__builtin_frame_address(0), alternate, alternate + sizeof(alternate));
	CHECK_EQ(((ucontext_t *)context)->uc_stack.ss_sp, alternate);
	OK(sigaltstack(NULL, &stack_in_handler));
	if (stack_in_handler.ss_flags == SS_ONSTACK)
		FAILS(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL), EPERM);
}

TEST(the_alternate_stack)
{
	stack_t stack;
	OK(sigaltstack(NULL, &stack));
	CHECK_EQ(stack.ss_flags, SS_DISABLE);
	FAILS(syscall(SYS_sigaltstack, &(stack_t){.ss_sp = alternate, .ss_size = 2047}, NULL), ENOMEM);
	FAILS(sigaltstack(&(stack_t){.ss_sp = alternate, .ss_flags = 4, .ss_size = sizeof(alternate)}, NULL),
	      EINVAL);

	handle_signal(SIGUSR1, record_stack, SA_ONSTACK);
	set_alternate_stack(0);
	raise(SIGUSR1);
	CHECK_EQ(stack_in_handler.ss_flags, SS_ONSTACK);

	set_alternate_stack(AUTODISARM);
	raise(SIGUSR1);
	CHECK_EQ(stack_in_handler.ss_flags, SS_DISABLE);
	OK(sigaltstack(NULL, &stack));
	CHECK_EQ(stack.ss_flags, AUTODISARM);
	CHECK_EQ(stack.ss_sp, alternate);
}

static void overflow_the_stack(void)
{
	__asm__ volatile("1: sub $4088, %%rsp; push %%rax; jmp 1b" ::: "memory");
}

TEST(a_stack_overflow_needs_an_alternate_stack)
{
	OK(setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}));
	handle_signal(SIGSEGV, record_and_escape, SA_ONSTACK | SA_NODEFER);
	CHECK_EQ(WTERMSIG(await_status(SPAWN(overflow_the_stack()), 0)), SIGSEGV);
	set_alternate_stack(0);
	if (!sigsetjmp(escape, 1))
		overflow_the_stack();
	CHECK_EQ(caught.info.si_signo, SIGSEGV);
}

TEST(a_frame_makes_the_stack_grow)
{
	enum { SPAN = 1024 * TEST_PAGE };
	char *bottom = OK(mmap(NULL, SPAN, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	OK(munmap(bottom, SPAN));
	char *page = OK(mmap(bottom + SPAN - TEST_PAGE, TEST_PAGE, PROT_READ | PROT_WRITE,
	                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_GROWSDOWN, -1, 0));
	catch_signal(SIGTRAP, 0);
	__asm__ volatile("xchg %0, %%rsp; int3; xchg %0, %%rsp" : "+r"(page) : : "memory");
	CHECK_EQ(caught.count, 1);
}

static void spoil_vector_state(int number, siginfo_t *info, void *context)
{
	((ucontext_t *)context)->uc_mcontext.fpregs->mxcsr = UINT32_MAX;
}

TEST(returning_through_a_bad_frame_is_a_fault)
{
	OK(setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}));
	pid_t lost = SPAWN(__asm__ volatile("mov $8, %%rsp; syscall" : : "a"(SYS_rt_sigreturn)));
	CHECK_EQ(WTERMSIG(await_status(lost, 0)), SIGSEGV);
	if (!WIFSIGNALED(await_status(SPAWN(__builtin_ia32_ldmxcsr(UINT32_MAX)), 0)))
		skip("this processor accepts MXCSR's reserved bits, as qemu's does");
	pid_t spoiled = SPAWN(handle_signal(SIGUSR1, spoil_vector_state, 0); raise(SIGUSR1));
	CHECK_EQ(WTERMSIG(await_status(spoiled, 0)), SIGSEGV);
}
