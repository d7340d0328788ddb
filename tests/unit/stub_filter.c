/* The stubs' filter, run by the Sentry's interpreter on calls that no guest can make and no sound Sentry
 * orders. */
#include <linux/audit.h>
#include <linux/futex.h>
#include <linux/membarrier.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "platform/systrap/filter.h"
#include "platform/systrap/layout.h"
#include "sentry/system/bpf.h"
#include "tests/unit/unit.h"

#define FREE SECCOMP_RET_ALLOW
#define ORDERED SECCOMP_RET_USER_NOTIF
#define KILLED SECCOMP_RET_KILL_PROCESS
#define TRAPPED SECCOMP_RET_TRAP

#define CLONE_SITE (STUB_BASE + STUB_CLONED_OFFSET)
#define BELLS (STUB_BASE + STUB_BELLS_OFFSET)
#define SLOTS (STUB_BASE + STUB_SLOTS_OFFSET)
#define FOUR_GIB (UINT64_C(1) << 32)
#define FROM(place, call, ...)                        \
	{                                             \
		SYS_##call, AUDIT_ARCH_X86_64, place, \
		{                                     \
			__VA_ARGS__                   \
		}                                     \
	}
#define CALL(call, ...) FROM(STUB_BASE, call, __VA_ARGS__)

static const struct {
	struct abi_seccomp_data call;
	uint32_t verdict;
} attempts[] = {
	{CALL(sched_yield, 0), FREE},
	{{SYS_sched_yield, AUDIT_ARCH_I386, STUB_BASE, {0}}, TRAPPED},
	{{SYS_sched_yield | __X32_SYSCALL_BIT, AUDIT_ARCH_X86_64, STUB_BASE, {0}}, TRAPPED},
	{FROM(STUB_BASE + STUB_TEXT_SIZE, sched_yield, 0), TRAPPED},
	{FROM(STUB_BASE - FOUR_GIB, sched_yield, 0), TRAPPED},
	{CALL(getpid, 0), KILLED},

	{CALL(futex, BELLS, FUTEX_WAKE), FREE},
	{CALL(futex, BELLS - 4, FUTEX_WAKE), KILLED},
	{CALL(futex, BELLS + STUB_BELLS_SIZE, FUTEX_WAKE), KILLED},
	{CALL(futex, BELLS - FOUR_GIB, FUTEX_WAKE), KILLED},
	{CALL(futex, BELLS, FUTEX_WAIT), KILLED},
	{CALL(futex, SLOTS, FUTEX_WAIT), FREE},
	{CALL(futex, SLOTS + SLOT_AREA_SIZE, FUTEX_WAIT), KILLED},
	{CALL(futex, SLOTS, FUTEX_LOCK_PI), KILLED},
	{CALL(close, STUB_FILE_FD), FREE},
	{CALL(close, STUB_LISTENER_FD), ORDERED},
	{CALL(close, 100), KILLED},

	{CALL(mmap, 0, 1, PROT_READ, MAP_PRIVATE), ORDERED},
	{CALL(mmap, 0, 1, PROT_READ, MAP_PRIVATE | MAP_HUGETLB), KILLED},
	{CALL(mmap, 0, 1, PROT_READ, MAP_PRIVATE | MAP_GROWSDOWN), KILLED},
	{CALL(mmap, 0, 1, PROT_READ, MAP_PRIVATE | FOUR_GIB), KILLED},
	{CALL(mprotect, 0, 1, PROT_READ | PROT_EXEC), ORDERED},
	{CALL(mprotect, 0, 1, PROT_READ | PROT_GROWSDOWN), KILLED},
	{CALL(madvise, 0, 1, MADV_DONTNEED), ORDERED},
	{CALL(madvise, 0, 1, MADV_MERGEABLE), KILLED},
	{CALL(madvise, 0, 1, MADV_PAGEOUT), KILLED},
	{CALL(madvise, 0, 1, MADV_HWPOISON), KILLED},
	{CALL(membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE), ORDERED},
	{CALL(membarrier, MEMBARRIER_CMD_GLOBAL), KILLED},
	{CALL(getrusage, RUSAGE_THREAD), ORDERED},
	{CALL(getrusage, RUSAGE_SELF), KILLED},

	{FROM(CLONE_SITE, clone, STUB_FORK_FLAGS), ORDERED},
	{FROM(CLONE_SITE, clone, STUB_THREAD_FLAGS), ORDERED},
	{FROM(CLONE_SITE, clone, STUB_FORK_FLAGS | CLONE_NEWUSER), KILLED},
	{FROM(CLONE_SITE, clone, STUB_FORK_FLAGS | CLONE_FILES), KILLED},
	{FROM(CLONE_SITE, clone, STUB_THREAD_FLAGS | CLONE_CHILD_SETTID), KILLED},
	{FROM(CLONE_SITE, clone3, 0), KILLED},
	{CALL(clone, STUB_FORK_FLAGS), KILLED},
	{CALL(clone, STUB_THREAD_FLAGS), KILLED},
};

UNIT_LOOP_TEST(each_call_meets_its_verdict, ARRAY_SIZE(attempts))
{
	static struct abi_bpf_instruction program[BPF_INSTRUCTIONS_MAX];
	struct buf bytes = buf_over(program, sizeof(program));
	stub_filter_build(&bytes);
	ck_assert(!bytes.error && bpf_is_valid(program, bytes.size / sizeof(*program)));
	ck_assert_uint_eq(bpf_run(program, &attempts[_i].call), attempts[_i].verdict);
}
