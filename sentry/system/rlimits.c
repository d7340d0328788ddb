#include "sentry/system/rlimits.h"

#include "sentry/identity/creds.h"
#include "sentry/system/sysctl.h"
#include "sentry/task/process.h"

struct rlimits rlimits_default(void)
{
	struct rlimits limits;
	for (int resource = 0; resource < RLIMIT_COUNT; resource++)
		limits.of[resource] = (struct resource_limit){RLIMIT_UNLIMITED, RLIMIT_UNLIMITED};
	limits.of[RLIMIT_STACK].soft = 8 << 20;
	limits.of[RLIMIT_CORE].soft = 0;
	limits.of[RLIMIT_NOFILE] = (struct resource_limit){1024, 524288};
	limits.of[RLIMIT_MEMLOCK] = (struct resource_limit){8 << 20, 8 << 20};
	limits.of[RLIMIT_SIGPENDING] = (struct resource_limit){32768, 32768};
	limits.of[RLIMIT_MSGQUEUE] = (struct resource_limit){819200, 819200};
	limits.of[RLIMIT_NICE] = limits.of[RLIMIT_RTPRIO] = (struct resource_limit){0, 0};
	return limits;
}

uint64_t task_rlimit(const struct task *task, int resource)
{
	return task->process->rlimits.of[resource].soft;
}

int rlimit_set(const struct task *caller, struct process *process, int resource, struct resource_limit limit)
{
	struct resource_limit *current = &process->rlimits.of[resource];
	if (limit.soft > limit.hard)
		return -EINVAL;
	if (resource == RLIMIT_NOFILE && limit.hard > (uint64_t)process->container->sysctls->nr_open)
		return -EPERM;
	if (limit.hard > current->hard && !creds_capable(caller->creds, CAP_SYS_RESOURCE))
		return -EPERM;
	*current = limit;
	if (resource == RLIMIT_CPU)
		rlimit_watch_cpu(process);
	return 0;
}

/* As on Linux, each SIGXCPU moves the soft limit on by a second, until it meets the hard one. */
static void cpu_limit_reached(struct cpu_alarm *alarm, int64_t now)
{
	struct process *process = container_of(alarm, struct process, system.cpu_limit);
	struct resource_limit *limit = &process->rlimits.of[RLIMIT_CPU];
	if ((uint64_t)(now / NS_PER_SECOND) >= limit->hard) {
		signal_process(process, SIGKILL);
		return;
	}
	signal_process(process, SIGXCPU);
	limit->soft++;
	rlimit_watch_cpu(process);
}

void rlimit_watch_cpu(struct process *process)
{
	struct cpu_alarm *alarm = &process->system.cpu_limit;
	uint64_t seconds = process->rlimits.of[RLIMIT_CPU].soft;
	cpu_alarm_cancel(alarm);
	alarm->ring = cpu_limit_reached;
	if (seconds < INT64_MAX / NS_PER_SECOND)
		cpu_alarm_set_on_process(alarm, process, (int64_t)seconds * NS_PER_SECOND);
}
