#include "sentry/boot.h"

#include <stdlib.h>

#include "gofer/client.h"
#include "sentry/boot_steps.h"
#include "sentry/control.h"
#include "sentry/net/namespace.h"
#include "sentry/syscalls/table.h"
#include "sentry/system/budget.h"
#include "sentry/system/scheduling.h"
#include "sentry/system/sysctl.h"
#include "sentry/task/pids.h"

int boot_fail(struct boot_fault *fault, int error, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	vsnprintf(fault->subject, sizeof(fault->subject), format, args);
	va_end(args);
	return error;
}

void boot_change_limits(struct container *container, const struct limit_change *change)
{
	if (change->memory) {
		container->memory_bytes = MIN((uint64_t)change->memory, container->host_memory_bytes);
		container->memory_is_limited = container->memory_bytes < container->host_memory_bytes;
		budget_set_memory(container->memory_bytes);
	}
	if (change->tasks)
		container->task_limit =
			change->tasks < 0 ? TASKS_WITHOUT_LIMIT : (unsigned)MIN(change->tasks, INT32_MAX);
	if (change->cpu_quota)
		container->cpu_quota_us = (uint64_t)MAX(change->cpu_quota, 0);
	if (change->cpu_period)
		container->cpu_period_us = (uint64_t)change->cpu_period;
	platform_limit_cpus(container->cpu_quota_us ? container->cpu_quota_us / container->cpu_period_us
	                                            : UINT64_MAX);
	if (change->cpu_count > 0)
		sched_set_cpu_count(container, (unsigned)MIN(change->cpu_count, CPU_MASK_WORDS * 64));
}

static int create_kernel(struct boot_request *request)
{
	struct container *container = &request->container;
	container->pids = pid_table_create();
	int error = system_boot(container);
	if (error)
		return error;
	container->net = net_namespace_create();
	if (!container->gofer || !container->pids || !container->net)
		return -ENOMEM;
	container->net->outside.channel = request->network;
	container->net->outside.is_outbound_only = request->spec->outbound_only;
	/* Such a sandbox has a network only under rules, and makes no bind whose reply would say so. */
	container->net->outside.is_relayed = request->spec->outbound_only && request->network >= 0;
	if (request->spec->runs_jobs)
		container->pids->last_pid = 1; /* or the first job would take itself for init */
	return 0;
}

/* The Sentry's own value stays where the host's is beyond its range. */
static int inherit_sysctls(struct container *container, struct buf *inherited)
{
	while (buf_left(inherited)) {
		const char *name = buf_get_string(inherited);
		if (sysctl_configure(container, name, buf_get_string(inherited)) == -ENOMEM)
			return -ENOMEM;
	}
	return 0;
}

static int create_container(struct boot_request *request, struct boot_fault *fault)
{
	const struct container_spec *spec = request->spec;
	int error =
		create_kernel(request) ?: inherit_sysctls(&request->container, &request->inherited_sysctls);
	if (error)
		return boot_fail(fault, error, "cannot start the kernel");
	for (const struct setting *setting = spec->sysctls; setting < spec->sysctls + spec->sysctl_count;
	     setting++) {
		error = sysctl_configure(&request->container, setting->name, setting->value);
		if (error)
			return boot_fail(fault, error, "cannot set %s to \"%s\"", setting->name,
			                 setting->value);
	}
	return boot_mounts(&request->container, spec, fault);
}

static void boot(void *argument)
{
	struct boot_request *request = argument;
	struct boot_fault fault = {0};
	int error = create_container(request, &fault);
	if (error)
		control_abandon_boot(request->control, error, &fault);
	control_serve(request);
}

static int compare_nothing(const void *a, const void *b)
{
	return 0;
}

/* glibc's first sort of a kilobyte or more asks the host how much memory it has, which the filter forbids. */
static void prepare_sorting(void)
{
	uint64_t items[128] = {0};
	qsort(items, ARRAY_SIZE(items), sizeof(items[0]), compare_nothing);
}

int boot_prepare(struct boot_request *request, const char **failed_step)
{
	static struct platform_options options;
	static const struct limit_change none = {-1, -1, -1, DEFAULT_CPU_PERIOD, 1};
	boot_change_limits(&request->container, &none);
	boot_change_limits(&request->container, &request->limits);
	syscall_describe_prefetch(&options);
	int error = platform_start(&options, failed_step);
	if (error)
		return error;
	request->container.gofer = gofer_client_create(request->gofer);
	budget_start(request->container.gofer);
	prepare_sorting();
	return 0;
}

void boot_run(struct boot_request *request)
{
	platform_run(boot, request);
}
