/* The files of /proc that describe the system as a whole, which for a guest is its sandbox. */
#include "sentry/fs/proc/entries.h"
#include "sentry/fs/proc/memory_use.h"
#include "sentry/ipc/sysv.h"
#include "sentry/system/kernel_config.h"
#include "sentry/system/sysctl.h"
#include "sentry/task/pids.h"
#include "sentry/time/clock.h"
#include "sentry/vfs/locks.h"

enum { HUGE_PAGE_BYTES = 2 << 20 };

static int show_meminfo(const struct query *query, struct buf *out)
{
	struct container_memory memory = container_memory_use(query->container);
	uint64_t total = query->container->memory_bytes;
	const struct {
		const char *label;
		uint64_t bytes;
	} lines[] = {
		{"MemTotal:", total},
		{"MemFree:", memory.free},
		{"MemAvailable:", memory.free + memory.cached},
		{"Buffers:", 0},
		{"Cached:", memory.cached},
		{"SwapCached:", 0},
		{"Active:", memory.used + memory.cached},
		{"Inactive:", 0},
		{"Active(anon):", memory.used},
		{"Inactive(anon):", 0},
		{"Active(file):", memory.cached},
		{"Inactive(file):", 0},
		{"Unevictable:", 0},
		{"Mlocked:", 0},
		{"SwapTotal:", 0},
		{"SwapFree:", 0},
		{"Dirty:", 0},
		{"Writeback:", 0},
		{"AnonPages:", memory.used},
		{"Mapped:", memory.cached},
		{"Shmem:", 0},
		{"Slab:", 0},
		{"SReclaimable:", 0},
		{"SUnreclaim:", 0},
		{"CommitLimit:", total},
		{"Committed_AS:", memory.used},
	};
	for (size_t i = 0; i < ARRAY_SIZE(lines); i++)
		put_size_line(out, lines[i].label, lines[i].bytes);
	buf_put_text(out, "HugePages_Total:       0\nHugePages_Free:        0\n");
	put_size_line(out, "Hugepagesize:", HUGE_PAGE_BYTES);
	return 0;
}

static int show_vmstat(const struct query *query, struct buf *out)
{
	struct container_memory memory = container_memory_use(query->container);
	buf_printf(out, "nr_free_pages %lu\nnr_anon_pages %lu\nnr_file_pages %lu\n", memory.free / PAGE_BYTES,
	           memory.used / PAGE_BYTES, memory.cached / PAGE_BYTES);
	buf_put_text(out, "pgpgin 0\npgpgout 0\npswpin 0\npswpout 0\npgfault 0\npgmajfault 0\n");
	return 0;
}

/* The ticks that the guest's CPUs together have spent on anything but guests since the host booted. */
static int64_t idle_ticks(const struct container *container, const struct cpu_time *busy)
{
	int64_t all = ticks_from_ns(clock_read(CLOCK_BOOTTIME)) * container->cpu_count;
	return MAX(all - ticks_from_ns(busy->user_ns) - ticks_from_ns(busy->system_ns), 0);
}

static unsigned running_tasks(const struct container *container)
{
	unsigned count = 0;
	for (const struct task *task = pids_next_task(container, 0); task;
	     task = pids_next_task(container, task->tid))
		count += task_state_letter(task) == 'R';
	return count;
}

static void put_cpu_ticks(struct buf *out, const struct cpu_time *busy, int64_t idle, unsigned share)
{
	buf_printf(out, " %ld 0 %ld %ld 0 0 0 0 0 0\n", ticks_from_ns(busy->user_ns / share),
	           ticks_from_ns(busy->system_ns / share), idle / share);
}

/* The host does not say which CPU ran a guest, so each is given an equal share. */
static int show_stat(const struct query *query, struct buf *out)
{
	const struct container *container = query->container;
	struct cpu_time busy = container_cpu_time(container);
	int64_t idle = idle_ticks(container, &busy);

	buf_put_text(out, "cpu ");
	put_cpu_ticks(out, &busy, idle, 1);
	for (unsigned cpu = 0; cpu < container->cpu_count; cpu++) {
		buf_printf(out, "cpu%u", cpu);
		put_cpu_ticks(out, &busy, idle, container->cpu_count);
	}
	buf_printf(out, "intr 0\nctxt 0\nbtime %ld\nprocesses %lu\nprocs_running %u\nprocs_blocked 0\n",
	           (clock_realtime() - clock_read(CLOCK_BOOTTIME)) / NS_PER_SECOND,
	           container->pids->tasks_created, running_tasks(container));
	buf_put_text(out, "softirq 0 0 0 0 0 0 0 0 0 0 0\n");
	return 0;
}

static int show_uptime(const struct query *query, struct buf *out)
{
	struct cpu_time busy = container_cpu_time(query->container);
	int64_t up = ticks_from_ns(clock_read(CLOCK_BOOTTIME));
	int64_t idle = idle_ticks(query->container, &busy);
	buf_printf(out, "%ld.%02ld %ld.%02ld\n", up / ABI_TICKS_PER_SECOND, up % ABI_TICKS_PER_SECOND,
	           idle / ABI_TICKS_PER_SECOND, idle % ABI_TICKS_PER_SECOND);
	return 0;
}

/* Load averages need a periodic tick, which an idle sandbox must not have. */
static int show_loadavg(const struct query *query, struct buf *out)
{
	const struct pid_table *pids = query->container->pids;
	buf_printf(out, "0.00 0.00 0.00 %u/%u %d\n", running_tasks(query->container), pids->task_count,
	           pids->last_pid);
	return 0;
}

static int show_filesystems(const struct query *query, struct buf *out)
{
	for (size_t i = 0; filesystem_type_name(i); i++)
		buf_printf(out, "nodev\t%s\n", filesystem_type_name(i));
	return 0;
}

static int show_kernel_config(const struct query *query, struct buf *out)
{
	kernel_config_put_gzip(out);
	return 0;
}

static int show_locks(const struct query *query, struct buf *out)
{
	locks_list(query->container, out);
	return 0;
}

static int show_segments(const struct query *query, struct buf *out)
{
	sysv_show_segments(query->container, out);
	return 0;
}

static int show_semaphores(const struct query *query, struct buf *out)
{
	sysv_show_semaphores(query->container, out);
	return 0;
}

static int show_queues(const struct query *query, struct buf *out)
{
	sysv_show_queues(query->container, out);
	return 0;
}

static const struct synthetic_entry sysvipc_entries[] = {
	{"msg", SYNTHETIC_READABLE, .show = show_queues},
	{"sem", SYNTHETIC_READABLE, .show = show_semaphores},
	{"shm", SYNTHETIC_READABLE, .show = show_segments},
	{0},
};

/* procps reads this to turn a terminal's device number into its name. */
static const struct synthetic_entry tty_entries[] = {
	{"drivers", SYNTHETIC_READABLE,
         .text = "/dev/tty             /dev/tty        5       0 system:/dev/tty\n"
                 "/dev/ptmx            /dev/ptmx       5       2 system\n"
                 "pty_slave            /dev/pts      136 0-1048575 pty:slave\n"},
	{0},
};

const struct synthetic_entry system_entries[] = {
	{"cgroups", SYNTHETIC_READABLE,
         .text = "#subsys_name\thierarchy\tnum_cgroups\tenabled\n"
                 "cpuset\t0\t1\t1\ncpu\t0\t1\t1\ncpuacct\t0\t1\t1\nmemory\t0\t1\t1\npids\t0\t1\t1\n"},
	{"cmdline", SYNTHETIC_READABLE, .text = "BOOT_IMAGE=/vmlinuz-" KERNEL_RELEASE "\n"},
	{"config.gz", SYNTHETIC_READABLE, .show = show_kernel_config},
	{"cpuinfo", SYNTHETIC_READABLE, .show = show_cpuinfo},
	{"devices", SYNTHETIC_READABLE,
         .text = "Character devices:\n  1 mem\n  5 /dev/tty\n  5 /dev/ptmx\n136 pts\n\nBlock devices:\n"},
	{"diskstats", SYNTHETIC_READABLE, .text = ""},
	{"filesystems", SYNTHETIC_READABLE, .show = show_filesystems},
	{"loadavg", SYNTHETIC_READABLE, .show = show_loadavg},
	{"locks", SYNTHETIC_READABLE, .show = show_locks},
	{"meminfo", SYNTHETIC_READABLE, .show = show_meminfo},
	{"modules", SYNTHETIC_READABLE, .text = ""},
	{"partitions", SYNTHETIC_READABLE, .text = "major minor  #blocks  name\n\n"},
	{"stat", SYNTHETIC_READABLE, .show = show_stat},
	{"swaps", SYNTHETIC_READABLE, .text = "Filename\t\t\t\tType\t\tSize\t\tUsed\t\tPriority\n"},
	{"sys", SYNTHETIC_DIRECTORY, .family = &sysctl_family},
	{"sysvipc", SYNTHETIC_DIRECTORY, .children = sysvipc_entries},
	{"tty", SYNTHETIC_DIRECTORY, .children = tty_entries},
	{"uptime", SYNTHETIC_READABLE, .show = show_uptime},
	{"version", SYNTHETIC_READABLE,
         .text = KERNEL_NAME " version " KERNEL_RELEASE " (glacis@glacis) (cc " __VERSION__
                             ") " KERNEL_VERSION "\n"},
	{"vmstat", SYNTHETIC_READABLE, .show = show_vmstat},
	{0},
};
