/* Turns config.json's resources into the files of either version of cgroups. */
#include "oci/container/cgroup.h"

#include <inttypes.h>
#include <sys/sysinfo.h>

#include "base/alloc.h"
#include "oci/report.h"

/*
 * The Sentry enforces the guest's limit on tasks. On the host a guest process has a further thread, and
 * the sandbox has threads of its own.
 */
enum { HOST_TASKS_PER_TASK = 2, HOST_TASKS_RESERVED = 256, HOST_TASKS_PER_CPU = 4, HOST_TASKS_MAX = 4 << 20 };

enum { SHARES_MIN = 2, SHARES_MAX = 262144, WEIGHT_MAX = 10000 };

/* Its error is sticky. */
struct writer {
	const char *const *directories;
	int error;
};

static printf_like(3, 4) void set(struct writer *writer, const char *file, const char *format, ...)
{
	if (writer->error)
		return;
	auto_buf struct buf value = buf_growing(JSON_SIZE_MAX);
	va_list args;
	va_start(args, format);
	buf_vprintf(&value, format, args);
	va_end(args);
	int error = cgroup_write(writer->directories, file, buf_text(&value));
	/* A missing controller limits nothing and counts no swap, and the Sentry counts tasks anyway. */
	bool lifts = !strcmp(buf_text(&value), "max") || !strcmp(buf_text(&value), "-1");
	if (error == -ENOENT &&
	    (lifts || strstr(file, ".memsw.") || strstr(file, ".swap.") || !strcmp(file, "pids.max")))
		return;
	if (error == -ENOENT)
		writer->error = refuse("cannot set %s: the container's cgroup lacks that controller", file);
	else if (error)
		writer->error = fail(error, "cannot set %s to %s", file, buf_text(&value));
}

/* Version 2, and the pids controller, spell no limit as "max". */
static void set_or_lift(struct writer *writer, const char *file, int64_t limit)
{
	if (limit < 0)
		set(writer, file, "max");
	else
		set(writer, file, "%" PRId64, limit);
}

static void set_version_1(struct writer *writer, const struct resources *limits)
{
	/* At no moment may the limit on memory be above that on memory and swap together. */
	if (limits->memory_and_swap || limits->guest.memory < 0)
		set(writer, "memory.memsw.limit_in_bytes", "-1");
	if (limits->guest.memory)
		set(writer, "memory.limit_in_bytes", "%" PRId64, limits->guest.memory);
	if (limits->memory_and_swap > 0)
		set(writer, "memory.memsw.limit_in_bytes", "%" PRId64, limits->memory_and_swap);
	if (limits->memory_reservation)
		set(writer, "memory.soft_limit_in_bytes", "%" PRId64, limits->memory_reservation);
	if (limits->cpu_shares)
		set(writer, "cpu.shares", "%" PRIu64, limits->cpu_shares);
	if (limits->guest.cpu_period)
		set(writer, "cpu.cfs_period_us", "%" PRIu64, limits->guest.cpu_period);
	if (limits->guest.cpu_quota)
		set(writer, "cpu.cfs_quota_us", "%" PRId64, limits->guest.cpu_quota);
	if (limits->unified_count && !writer->error)
		writer->error = refuse("linux.resources.unified needs a host with version 2 of cgroups");
}

static void set_version_2(struct writer *writer, const struct resources *limits)
{
	const struct limit_change *guest = &limits->guest;
	if (guest->memory)
		set_or_lift(writer, "memory.max", guest->memory);
	if (limits->memory_and_swap)
		set_or_lift(writer, "memory.swap.max",
		            limits->memory_and_swap < 0 ? -1 : limits->memory_and_swap - guest->memory);
	if (limits->memory_reservation)
		set_or_lift(writer, "memory.low", limits->memory_reservation);
	if (limits->cpu_shares) {
		uint64_t shares = MIN(MAX(limits->cpu_shares, SHARES_MIN), SHARES_MAX);
		set(writer, "cpu.weight", "%" PRIu64,
		    1 + (shares - SHARES_MIN) * (WEIGHT_MAX - 1) / (SHARES_MAX - SHARES_MIN));
	}
	if (guest->cpu_quota > 0 && guest->cpu_period)
		set(writer, "cpu.max", "%" PRId64 " %" PRIu64, guest->cpu_quota, guest->cpu_period);
	else if (guest->cpu_quota)
		set_or_lift(writer, "cpu.max", guest->cpu_quota);
	for (size_t i = 0; i < limits->unified_count; i++)
		set(writer, limits->unified[i].name, "%s", limits->unified[i].value);
}

bool cgroup_has_limits(const struct resources *resources)
{
	return resources->guest.memory > 0 || resources->memory_reservation > 0 ||
	       resources->guest.cpu_quota > 0 || resources->cpu_shares || resources->cpus ||
	       resources->nodes || resources->unified_count;
}

int cgroup_set_limits(const char *const *directories, const struct resources *resources)
{
	struct writer writer = {directories, 0};
	if (resources->cpus)
		set(&writer, "cpuset.cpus", "%s", resources->cpus);
	if (resources->nodes)
		set(&writer, "cpuset.mems", "%s", resources->nodes);
	if (resources->guest.tasks) {
		int64_t tasks = MIN(resources->guest.tasks, HOST_TASKS_MAX) * HOST_TASKS_PER_TASK +
		                HOST_TASKS_RESERVED + (int64_t)get_nprocs() * HOST_TASKS_PER_CPU;
		set_or_lift(&writer, "pids.max",
		            resources->guest.tasks < 0 || tasks > HOST_TASKS_MAX ? -1 : tasks);
	}
	if (cgroup_is_unified())
		set_version_2(&writer, resources);
	else
		set_version_1(&writer, resources);
	return writer.error;
}
