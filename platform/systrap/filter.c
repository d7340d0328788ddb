#include "platform/systrap/filter.h"

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/membarrier.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "platform/systrap/layout.h"

enum { CONDITIONS_MAX = 4 };

/* A test of 32 bits of a call. The host ignores the upper half of each argument tested by its lower alone. */
struct condition {
	uint32_t field;
	enum { NO_TEST, EQUALS, AT_LEAST, BELOW, ONLY_BITS } test;
	uint32_t value;
};

struct rule {
	uint32_t number;
	uint32_t action;
	struct condition conditions[CONDITIONS_MAX];
};

#define LOW(argument) (uint32_t)(offsetof(struct seccomp_data, args) + sizeof(uint64_t) * (argument))
#define HIGH(argument) (LOW(argument) + 4)
#define FREE SECCOMP_RET_ALLOW
#define ORDERED SECCOMP_RET_USER_NOTIF
#define ANY_ACCESS (PROT_READ | PROT_WRITE | PROT_EXEC)
#define MAP_FLAGS \
	(MAP_SHARED | MAP_PRIVATE | MAP_FIXED | MAP_ANONYMOUS | MAP_NORESERVE | MAP_POPULATE | MAP_STACK)

/* clang-format off */
#define ADVICE_BETWEEN(first, last) {SYS_madvise, ORDERED, {{LOW(2), AT_LEAST, first}, {LOW(2), BELOW, (last) + 1}}}
#define FUTEX_WITHIN(operation, offset, size)                                                \
	{SYS_futex, FREE, {{LOW(1), EQUALS, operation}, {HIGH(0), EQUALS, STUB_HIGH_HALF},   \
	                   {LOW(0), AT_LEAST, offset}, {LOW(0), BELOW, (offset) + (size)}}}

static const struct rule rules[] = {
	FUTEX_WITHIN(FUTEX_WAKE, STUB_BELLS_OFFSET, STUB_BELLS_SIZE),
	FUTEX_WITHIN(FUTEX_WAIT, STUB_SLOTS_OFFSET, SLOT_AREA_SIZE),
	{SYS_sched_yield, FREE, {{0}}},

	{SYS_mmap, ORDERED, {{LOW(2), ONLY_BITS, ANY_ACCESS}, {LOW(3), ONLY_BITS, MAP_FLAGS}, {HIGH(3), EQUALS, 0}}},
	{SYS_munmap, ORDERED, {{0}}},
	{SYS_mprotect, ORDERED, {{LOW(2), ONLY_BITS, ANY_ACCESS}}},
	{SYS_mremap, ORDERED, {{LOW(3), ONLY_BITS, MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP}}},
	ADVICE_BETWEEN(MADV_NORMAL, MADV_DONTNEED),
	ADVICE_BETWEEN(MADV_FREE, MADV_DOFORK),
	ADVICE_BETWEEN(MADV_HUGEPAGE, MADV_NOHUGEPAGE),
	ADVICE_BETWEEN(MADV_WIPEONFORK, MADV_KEEPONFORK),
	ADVICE_BETWEEN(MADV_POPULATE_READ, MADV_POPULATE_WRITE),
	{SYS_msync, ORDERED, {{0}}},
	{SYS_mlock2, ORDERED, {{0}}},
	{SYS_munlock, ORDERED, {{0}}},
	{SYS_mincore, ORDERED, {{0}}},
	{SYS_membarrier, ORDERED, {{LOW(0), EQUALS, MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE}}},
	{SYS_clone, ORDERED, {{LOW(0), EQUALS, STUB_THREAD_FLAGS}}},
	{SYS_clone, ORDERED, {{LOW(0), EQUALS, STUB_FORK_FLAGS}}},
	{STUB_HELLO_CALL, ORDERED, {{0}}},
	{SYS_sigaltstack, ORDERED, {{0}}},
	{SYS_getrusage, ORDERED, {{LOW(0), EQUALS, RUSAGE_THREAD}}},
	{SYS_exit, ORDERED, {{0}}},
	{SYS_close, ORDERED, {{LOW(0), EQUALS, STUB_LISTENER_FD}}},

	/* The host resumes a timed futex wait with this after it was frozen or stopped. */
	{SYS_restart_syscall, FREE, {{0}}},
};
/* clang-format on */

static void emit(struct buf *program, struct sock_filter instruction)
{
	buf_put(program, &instruction, sizeof(instruction));
}

static void emit_return(struct buf *program, uint32_t action)
{
	emit(program, (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, action));
}

/* Two instructions, which then skip `if_true` or `if_false` more. */
static void emit_test(struct buf *program, struct condition condition, uint8_t if_true, uint8_t if_false)
{
	bool inverted = condition.test == BELOW || condition.test == ONLY_BITS;
	uint16_t jump = condition.test == EQUALS ? BPF_JEQ : condition.test == ONLY_BITS ? BPF_JSET : BPF_JGE;
	uint32_t value = condition.test == ONLY_BITS ? ~condition.value : condition.value;
	emit(program, (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, condition.field));
	emit(program,
	     (struct sock_filter)BPF_JUMP(BPF_JMP | jump | BPF_K, value, inverted ? if_false : if_true,
	                                  inverted ? if_true : if_false));
}

static void emit_trap_unless(struct buf *program, struct condition condition)
{
	emit_test(program, condition, 1, 0);
	emit_return(program, SECCOMP_RET_TRAP);
}

static void emit_rule(struct buf *program, const struct rule *rule)
{
	uint8_t left = 0;
	while (left < CONDITIONS_MAX && rule->conditions[left].test != NO_TEST)
		left++;
	struct condition condition = {offsetof(struct seccomp_data, nr), EQUALS, rule->number};
	for (const struct condition *next = rule->conditions;; condition = *next++, left--) {
		emit_test(program, condition, 0, (uint8_t)(2 * left + 1));
		if (!left)
			break;
	}
	emit_return(program, rule->action);
}

void stub_filter_build(struct buf *program)
{
	const uint32_t ip = offsetof(struct seccomp_data, instruction_pointer);
	emit_trap_unless(program,
	                 (struct condition){offsetof(struct seccomp_data, arch), EQUALS, AUDIT_ARCH_X86_64});
	emit_trap_unless(program,
	                 (struct condition){offsetof(struct seccomp_data, nr), BELOW, __X32_SYSCALL_BIT});

	/* This tells the stub from the guest for convenience only: a guest can jump into the stub. */
	emit_trap_unless(program, (struct condition){ip + 4, EQUALS, STUB_HIGH_HALF});
	emit_trap_unless(program, (struct condition){ip, BELOW, STUB_TEXT_SIZE});

	for (size_t i = 0; i < ARRAY_SIZE(rules); i++)
		emit_rule(program, &rules[i]);
	emit_return(program, SECCOMP_RET_KILL_PROCESS);
}
