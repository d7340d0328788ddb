/* prctl and personality: small settings of a thread or its process. */
#include <linux/prctl.h>
#include <linux/seccomp.h>

#include "sentry/identity/capabilities.h"
#include "sentry/mm/guest.h"
#include "sentry/mm/mm.h"
#include "sentry/syscalls/handlers.h"
#include "sentry/system/scheduling.h"
#include "sentry/task/process.h"

enum { PRCTL_GET_AUXV = 0x41555856, PRCTL_ARGS = 4 };

#define PERSONALITY_QUERY UINT32_MAX

static bool zero_from(const uint64_t args[PRCTL_ARGS], size_t first)
{
	for (size_t i = first; i < PRCTL_ARGS; i++)
		if (args[i])
			return false;
	return true;
}

static int write_int(struct task *task, uint64_t address, int value)
{
	return guest_put(task, uaddr_at(address), &value);
}

static int set_name(struct task *task, struct uaddr from)
{
	char name[TASK_NAME_SIZE];
	if (guest_read_string(task, from, name, sizeof(name) - 1) == -EFAULT)
		return -EFAULT;
	memset(task->name, 0, sizeof(task->name));
	memcpy(task->name, name, strnlen(name, sizeof(name) - 1));
	return 0;
}

static long set_seccomp(struct task *task, uint64_t mode, struct uaddr program)
{
	if (mode == SECCOMP_MODE_STRICT)
		return sys_seccomp(task, SECCOMP_SET_MODE_STRICT, 0, uaddr_at(0));
	return mode == SECCOMP_MODE_FILTER ? sys_seccomp(task, SECCOMP_SET_MODE_FILTER, 0, program) : -EINVAL;
}

static int set_memory_error_policy(struct task *task, const uint64_t args[PRCTL_ARGS])
{
	if (args[0] == PR_MCE_KILL_CLEAR && zero_from(args, 1))
		task->system.memory_error_policy = PR_MCE_KILL_DEFAULT;
	else if (args[0] == PR_MCE_KILL_SET && args[1] <= PR_MCE_KILL_DEFAULT && zero_from(args, 2))
		task->system.memory_error_policy = (int)args[1];
	else
		return -EINVAL;
	return 0;
}

/* Of PR_SET_MM, the part with which programs change what ps shows for them. */
static int move_strings(struct task *task, const uint64_t args[PRCTL_ARGS])
{
	if (!creds_capable(task->creds, CAP_SYS_RESOURCE))
		return -EPERM;
	struct mm_layout layout = task->mm->layout;
	uint64_t *const bounds[] = {&layout.args_start, &layout.args_end, &layout.environment_start,
	                            &layout.environment_end};
	uint64_t which = args[0] - PR_SET_MM_ARG_START;
	if (which >= ARRAY_SIZE(bounds) || args[1] < GUEST_ADDRESS_MIN || args[1] >= GUEST_ADDRESS_END ||
	    !zero_from(args, 2))
		return -EINVAL;
	*bounds[which] = args[1];
	if (layout.args_start > layout.args_end || layout.environment_start > layout.environment_end)
		return -EINVAL;
	task->mm->layout = layout;
	return 0;
}

static long get_auxv(struct task *task, struct uaddr to, uint64_t capacity)
{
	const struct mm_layout *layout = &task->mm->layout;
	if (guest_write(task, to, layout->auxv, MIN(capacity, sizeof(layout->auxv))))
		return -EFAULT;
	return sizeof(layout->auxv);
}

static long control_process(struct task *task, int option, const uint64_t args[PRCTL_ARGS])
{
	struct process *process = task->process;
	switch (option) {
	case PR_GET_DUMPABLE:
		return task->mm->dumpable;
	case PR_SET_DUMPABLE:
		if (args[0] > 1)
			return -EINVAL;
		task->mm->dumpable = (int)args[0];
		return 0;
	case PR_GET_CHILD_SUBREAPER:
		return write_int(task, args[0], process->is_subreaper);
	case PR_SET_CHILD_SUBREAPER:
		process->is_subreaper = args[0];
		return 0;
	case PR_GET_THP_DISABLE:
		return zero_from(args, 0) ? process->system.huge_pages_disabled : -EINVAL;
	case PR_SET_THP_DISABLE:
		if (!zero_from(args, 1))
			return -EINVAL;
		process->system.huge_pages_disabled = args[0];
		return 0;
	case PR_GET_TIMING:
		return PR_TIMING_STATISTICAL;
	case PR_SET_TIMING:
		return args[0] == PR_TIMING_STATISTICAL ? 0 : -EINVAL;
	case PR_SET_MM:
		return move_strings(task, args);
	case PRCTL_GET_AUXV:
		return zero_from(args, 2) ? get_auxv(task, uaddr_at(args[0]), args[1]) : -EINVAL;
	default:
		return capabilities_prctl(task, option, args);
	}
}

long sys_prctl(struct task *task, int option, uint64_t first, uint64_t second, uint64_t third,
               uint64_t fourth)
{
	const uint64_t args[PRCTL_ARGS] = {first, second, third, fourth};
	struct task_system *system = &task->system;
	switch (option) {
	case PR_GET_NAME:
		return guest_put(task, uaddr_at(first), &task->name);
	case PR_SET_NAME:
		return set_name(task, uaddr_at(first));
	case PR_GET_PDEATHSIG:
		return write_int(task, first, task->parent_death_signal);
	case PR_SET_PDEATHSIG:
		if (first > SIGNAL_MAX)
			return -EINVAL;
		task->parent_death_signal = (int)first;
		return 0;
	case PR_GET_TID_ADDRESS:
		return guest_put(task, uaddr_at(first), &task->clear_child_tid);
	case PR_GET_SECCOMP:
		return system->seccomp_mode;
	case PR_SET_SECCOMP:
		return set_seccomp(task, first, uaddr_at(second));
	case PR_GET_TIMERSLACK:
		return sched_policy_is_realtime(system->sched.policy) ? 0 : (long)system->timer_slack;
	case PR_SET_TIMERSLACK:
		system->timer_slack = first ? MIN(first, INT64_MAX) : system->default_timer_slack;
		return 0;
	case PR_MCE_KILL_GET:
		return zero_from(args, 0) ? system->memory_error_policy : -EINVAL;
	case PR_MCE_KILL:
		return set_memory_error_policy(task, args);
	case PR_GET_TSC:
		return write_int(task, first, PR_TSC_ENABLE);
	case PR_SET_TSC:
		return first == PR_TSC_ENABLE ? 0 : -EINVAL;
	default:
		return control_process(task, option, args);
	}
}

long sys_personality(struct task *task, unsigned wanted)
{
	unsigned former = task->system.personality;
	if (wanted != PERSONALITY_QUERY)
		task->system.personality = wanted;
	return former;
}
