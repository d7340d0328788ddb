/* The seccomp syscall. */
#include "sentry/system/seccomp.h"

#include <linux/seccomp.h>

#include "base/alloc.h"
#include "sentry/identity/creds.h"
#include "sentry/mm/guest.h"
#include "sentry/syscalls/handlers.h"
#include "sentry/system/bpf.h"
#include "sentry/task/task.h"

static long add_filter(struct task *task, unsigned flags, struct uaddr from)
{
	if (flags & ~(SECCOMP_FILTER_FLAG_TSYNC | SECCOMP_FILTER_FLAG_TSYNC_ESRCH | SECCOMP_FILTER_FLAG_LOG |
	              SECCOMP_FILTER_FLAG_SPEC_ALLOW))
		return -EINVAL;
	struct abi_bpf_program header;
	if (guest_get(task, from, &header))
		return -EFAULT;
	if (header.count == 0 || header.count > BPF_INSTRUCTIONS_MAX)
		return -EINVAL;
	if (!task->creds->no_new_privs && !creds_capable(task->creds, CAP_SYS_ADMIN))
		return -EACCES;
	if (uaddr_is_null(header.instructions))
		return -EINVAL;

	auto_free struct abi_bpf_instruction *program = alloc_array(struct abi_bpf_instruction, header.count);
	if (!program)
		return -ENOMEM;
	if (guest_read(task, header.instructions, program, header.count * sizeof(*program)))
		return -EFAULT;
	int result = seccomp_add_filter(task, program, header.count, flags & SECCOMP_FILTER_FLAG_TSYNC);
	return result > 0 && (flags & SECCOMP_FILTER_FLAG_TSYNC_ESRCH) ? -ESRCH : result;
}

static long check_action(struct task *task, struct uaddr from)
{
	uint32_t action;
	if (guest_get(task, from, &action))
		return -EFAULT;
	switch (action) {
	case SECCOMP_RET_KILL_PROCESS:
	case SECCOMP_RET_KILL_THREAD:
	case SECCOMP_RET_TRAP:
	case SECCOMP_RET_ERRNO:
	case SECCOMP_RET_TRACE:
	case SECCOMP_RET_LOG:
	case SECCOMP_RET_ALLOW:
		return 0;
	default:
		return -EOPNOTSUPP;
	}
}

long sys_seccomp(struct task *task, unsigned operation, unsigned flags, struct uaddr argument)
{
	switch (operation) {
	case SECCOMP_SET_MODE_STRICT:
		return flags || !uaddr_is_null(argument) ? -EINVAL : seccomp_enter_strict_mode(task);
	case SECCOMP_SET_MODE_FILTER:
		return add_filter(task, flags, argument);
	case SECCOMP_GET_ACTION_AVAIL:
		return flags ? -EINVAL : check_action(task, argument);
	default:
		return -EINVAL;
	}
}
