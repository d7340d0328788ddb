/* The directory of a process or a thread, and the small files in it. */
#include "sentry/fs/proc/entries.h"
#include "sentry/fs/proc/memory_use.h"
#include "sentry/identity/creds.h"
#include "sentry/mm/mm.h"
#include "sentry/net/report.h"
#include "sentry/task/pids.h"

#include "sentry/vfs/fs_context.h"

enum { OOM_SCORE_ADJUSTMENT_MAX = 1000 };

static int follow_executable(const struct query *query, struct path *out)
{
	const struct mm *mm = query->target->mm;
	if (!mm || !mm->executable)
		return -ENOENT;
	*out = path_get(&mm->executable->path);
	return 0;
}

static int follow_working_directory(const struct query *query, struct path *out)
{
	const struct fs_context *fs = query->target->fs;
	if (fs)
		*out = path_get(&fs->cwd);
	return fs ? 0 : -ENOENT;
}

static int follow_root(const struct query *query, struct path *out)
{
	const struct fs_context *fs = query->target->fs;
	if (fs)
		*out = path_get(&fs->root);
	return fs ? 0 : -ENOENT;
}

static int show_mounts(const struct query *query, struct buf *out)
{
	const struct fs_context *fs = query->target->fs;
	if (fs)
		mount_table_list(query->container->mounts, &fs->root, out);
	return fs ? 0 : -EINVAL;
}

static int show_mountinfo(const struct query *query, struct buf *out)
{
	const struct fs_context *fs = query->target->fs;
	if (fs)
		mount_table_list_info(query->container->mounts, &fs->root, out);
	return fs ? 0 : -EINVAL;
}

static int show_name(const struct query *query, struct buf *out)
{
	buf_printf(out, "%s\n", query->target->name);
	return 0;
}

static int store_name(const struct query *query, const char *text)
{
	if (query->caller->process != query->subject.process)
		return -EINVAL;
	memset(query->target->name, 0, TASK_NAME_SIZE);
	memcpy(query->target->name, text, strnlen(text, TASK_NAME_SIZE - 1));
	return 0;
}

/* Linux's formula: thousandths of all memory plus the adjustment, moved and scaled to start at 0. */
static int show_oom_score(const struct query *query, struct buf *out)
{
	struct memory_use use = task_memory_use(query->target);
	int64_t share =
		(int64_t)(memory_resident(&use) * OOM_SCORE_ADJUSTMENT_MAX / query->container->memory_bytes);
	buf_printf(out, "%ld\n",
	           (OOM_SCORE_ADJUSTMENT_MAX + share + query->subject.process->oom_score_adj) * 2 / 3);
	return 0;
}

static int show_oom_adjustment(const struct query *query, struct buf *out)
{
	buf_printf(out, "%d\n", query->subject.process->oom_score_adj);
	return 0;
}

/* It is kept and reported. The host's OOM killer goes by the size of a guest alone. */
static int store_oom_adjustment(const struct query *query, const char *text)
{
	char *end;
	long value = strtol(text, &end, 0);
	if (end == text || end[strspn(end, " \t\n")] || value < -OOM_SCORE_ADJUSTMENT_MAX ||
	    value > OOM_SCORE_ADJUSTMENT_MAX)
		return -EINVAL;
	struct process *process = query->subject.process;
	if (value < MIN(process->oom_score_adj, 0) && !creds_capable(query->caller->creds, CAP_SYS_RESOURCE))
		return -EACCES;
	process->oom_score_adj = (int)value;
	return 0;
}

static int show_personality(const struct query *query, struct buf *out)
{
	buf_printf(out, "%08x\n", query->target->system.personality);
	return 0;
}

static int show_timer_slack(const struct query *query, struct buf *out)
{
	if (query->caller != query->target && !creds_capable(query->caller->creds, CAP_SYS_NICE))
		return -EPERM;
	buf_printf(out, "%lu\n", query->target->system.timer_slack);
	return 0;
}

static int show_schedstat(const struct query *query, struct buf *out)
{
	struct cpu_time time = task_cpu_time(query->target);
	buf_printf(out, "%ld 0 0\n", time.user_ns + time.system_ns);
	return 0;
}

/* Of the whole process. What reaches storage is known to the host alone. */
static int show_io(const struct query *query, struct buf *out)
{
	const struct process *process = query->subject.process;
	buf_printf(out, "rchar: %lu\nwchar: %lu\nsyscr: %lu\nsyscw: %lu\n", process->reads.bytes,
	           process->writes.bytes, process->reads.calls, process->writes.calls);
	buf_put_text(out, "read_bytes: 0\nwrite_bytes: 0\ncancelled_write_bytes: 0\n");
	return 0;
}

static int show_children(const struct query *query, struct buf *out)
{
	list_for_each(child, &query->subject.process->children, struct process, sibling_link)
		if (child->forker == query->target)
			buf_printf(out, "%d ", child->pid);
	return 0;
}

static int show_net_report(const struct query *query, struct buf *out)
{
	net_reports[query->subject.key].write(query->container->net, out);
	return 0;
}

static bool next_net_report(const struct query *query, int64_t from, struct member *member)
{
	static const struct synthetic_entry report = {.mode = SYNTHETIC_READABLE, .show = show_net_report};
	for (int64_t i = 0; net_reports[i].name; i++) {
		member->subject.key = i;
		if (i >= from)
			return member_named(member, i, &report, "%s", net_reports[i].name);
	}
	return false;
}

/* A sandbox has one user namespace and one cgroup. */
#define IDENTITY_MAP "         0          0 4294967295\n"

static const struct synthetic_entry thread_entries[] = {
	{"auxv", SYNTHETIC_PRIVATE, .needs_inspection = true, .seeks_to_end = true,
         .show = show_auxiliary_vector},
	{"cgroup", SYNTHETIC_READABLE, .text = "0::/\n"},
	{"cmdline", SYNTHETIC_READABLE, .seeks_to_end = true, .show = show_command_line},
	{"comm", SYNTHETIC_WRITABLE, .open_to_siblings = true, .show = show_name, .store = store_name},
	{"cpuset", SYNTHETIC_READABLE, .text = "/\n"},
	{"cwd", SYNTHETIC_LINK, .needs_inspection = true, .follow = follow_working_directory},
	{"environ", SYNTHETIC_PRIVATE, .needs_inspection = true, .seeks_to_end = true,
         .show = show_environment},
	{"exe", SYNTHETIC_LINK, .needs_inspection = true, .follow = follow_executable},
	{"fd", S_IFDIR | 0500, .family = &descriptor_family},
	{"fdinfo", SYNTHETIC_DIRECTORY, .needs_inspection = true, .family = &descriptor_info_family},
	{"gid_map", SYNTHETIC_READABLE, .text = IDENTITY_MAP},
	{"io", SYNTHETIC_PRIVATE, .needs_inspection = true, .show = show_io},
	{"limits", SYNTHETIC_READABLE, .show = show_process_limits},

	{"maps", SYNTHETIC_READABLE, .needs_inspection = true, .show = show_maps, .ioctl = query_maps},
	{"mem", S_IFREG | 0600, .needs_inspection = true, .open = open_memory},
	{"mountinfo", SYNTHETIC_READABLE, .show = show_mountinfo},
	{"mounts", SYNTHETIC_READABLE, .show = show_mounts},
	{"net", SYNTHETIC_DIRECTORY, .family = &(const struct family){.next = next_net_report}},
	{"ns", S_IFDIR | 0511, .family = &namespace_family},
	{"oom_score", SYNTHETIC_READABLE, .show = show_oom_score},
	{"oom_score_adj", SYNTHETIC_WRITABLE, .seeks_to_end = true, .show = show_oom_adjustment,
         .store = store_oom_adjustment},
	{"personality", SYNTHETIC_PRIVATE, .needs_inspection = true, .show = show_personality},
	{"root", SYNTHETIC_LINK, .needs_inspection = true, .follow = follow_root},
	{"schedstat", SYNTHETIC_READABLE, .show = show_schedstat},

	{"setgroups", SYNTHETIC_READABLE, .text = "allow\n"},
	{"smaps", SYNTHETIC_READABLE, .needs_inspection = true, .show = show_smaps},
	{"smaps_rollup", SYNTHETIC_READABLE, .needs_inspection = true, .show = show_smaps_rollup},
	{"stat", SYNTHETIC_READABLE, .show = show_process_stat},
	{"statm", SYNTHETIC_READABLE, .show = show_process_statm},
	{"status", SYNTHETIC_READABLE, .show = show_process_status},
	{"uid_map", SYNTHETIC_READABLE, .text = IDENTITY_MAP},
	{"wchan", SYNTHETIC_READABLE, .text = "0"},
	{0},
};

static const struct synthetic_entry thread_directory = {
	.mode = SYNTHETIC_DIRECTORY,
	.children = thread_entries,
	.more_children =
		(const struct synthetic_entry[]){{"children", SYNTHETIC_READABLE, .show = show_children},
                                                 {0}},
};

static bool thread_member(struct task *thread, struct member *member)
{
	member->subject.thread = thread;
	return thread && member_numbered(member, thread->tid, &thread_directory);
}

static bool next_thread(const struct query *query, int64_t from, struct member *member)
{
	/* Most processes have one thread, and ps lists them all: that must not search every task for each. */
	if (query->subject.process->threads.count == 1)
		return from <= query->target->tid && thread_member(query->target, member);

	struct task *thread = pids_next_task(query->container, (int)MAX(from - 1, 0));
	while (thread && thread->process != query->subject.process)
		thread = pids_next_task(query->container, thread->tid);
	return thread_member(thread, member);
}

static bool find_thread(const struct query *query, int number, struct member *member)
{
	struct task *thread = pids_find_task(query->container, number);
	return thread && thread->process == query->subject.process && thread_member(thread, member);
}

static unsigned count_threads(const struct subject *subject)
{
	return (unsigned)subject->process->threads.count;
}

static const struct family thread_family = {
	.next = next_thread,
	.find = find_thread,
	.count_directories = count_threads,
	.shapes = &thread_directory,
	.shape_count = 1,
};

static const struct synthetic_entry process_entries[] = {
	{"task", SYNTHETIC_DIRECTORY, .family = &thread_family},
	{"timerslack_ns", SYNTHETIC_READABLE, .show = show_timer_slack},
	{0},
};

const struct synthetic_entry process_directory = {
	.mode = SYNTHETIC_DIRECTORY,
	.children = thread_entries,
	.more_children = process_entries,
};
