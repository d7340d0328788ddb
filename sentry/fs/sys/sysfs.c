/* /sys: one package with a core for each of the guest's CPUs, one memory node, and no hardware. */
#include "sentry/fs/sys/sysfs.h"

#include <linux/magic.h>

#include "sentry/fs/proc/entries.h"
#include "sentry/fs/proc/memory_use.h"
#include "sentry/fs/sys/cpu_set.h"
#include "sentry/fs/sys/network.h"
#include "sentry/vfs/filesystem_snapshot.h"

#define DIRECTORY (S_IFDIR | 0755)
#define DIRECTORY_OF(name, ...)                                               \
	{                                                                     \
		name, DIRECTORY, .children = (const struct synthetic_entry[]) \
		{                                                             \
			__VA_ARGS__,                                          \
			{                                                     \
				0                                             \
			}                                                     \
		}                                                             \
	}

static int show_own_number(const struct query *query, struct buf *out)
{
	buf_printf(out, "%ld\n", query->subject.key);
	return 0;
}

static int show_own_mask(const struct query *query, struct buf *out)
{
	uint64_t set[CPU_MASK_WORDS] = {0};
	set[query->subject.key / 64] = UINT64_C(1) << (query->subject.key % 64);
	cpu_set_put_mask(out, set, query->container->cpu_count);
	return 0;
}

static int show_highest_cpu(const struct query *query, struct buf *out)
{
	buf_printf(out, "%d\n", CPU_MASK_WORDS * 64 - 1);
	return 0;
}

static const struct synthetic_entry topology[] = {
	{"core_cpus", SYNTHETIC_READABLE, .show = show_own_mask},
	{"core_cpus_list", SYNTHETIC_READABLE, .show = show_own_number},
	{"core_id", SYNTHETIC_READABLE, .show = show_own_number},
	{"core_siblings", SYNTHETIC_READABLE, .show = show_all_cpus_mask},
	{"core_siblings_list", SYNTHETIC_READABLE, .show = show_all_cpus_list},
	{"package_cpus", SYNTHETIC_READABLE, .show = show_all_cpus_mask},
	{"package_cpus_list", SYNTHETIC_READABLE, .show = show_all_cpus_list},
	{"physical_package_id", SYNTHETIC_READABLE, .text = "0\n"},
	{"thread_siblings", SYNTHETIC_READABLE, .show = show_own_mask},
	{"thread_siblings_list", SYNTHETIC_READABLE, .show = show_own_number},
	{0},
};

static const struct synthetic_entry one_cpu = DIRECTORY_OF(
	NULL, {"node0", SYNTHETIC_LINK, .text = "../../node/node0"},
	{"online", SYNTHETIC_READABLE, .text = "1\n"}, {"topology", DIRECTORY, .children = topology});

static bool next_cpu(const struct query *query, int64_t from, struct member *member)
{
	member->subject.key = from;
	return from < query->container->cpu_count && member_named(member, from, &one_cpu, "cpu%ld", from);
}

static const struct synthetic_entry cpus[] = {
	{"isolated", SYNTHETIC_READABLE, .text = "\n"},
	{"kernel_max", SYNTHETIC_READABLE, .show = show_highest_cpu},
	{"offline", SYNTHETIC_READABLE, .text = "\n"},
	{"online", SYNTHETIC_READABLE, .show = show_all_cpus_list},
	{"possible", SYNTHETIC_READABLE, .show = show_all_cpus_list},
	{"present", SYNTHETIC_READABLE, .show = show_all_cpus_list},
	{0},
};

static int show_node_memory(const struct query *query, struct buf *out)
{
	uint64_t total = query->container->memory_bytes, free = container_memory_use(query->container).free;
	put_size_line(out, "Node 0 MemTotal: ", total);
	put_size_line(out, "Node 0 MemFree:  ", free);
	put_size_line(out, "Node 0 MemUsed:  ", total - free);
	return 0;
}

static const struct synthetic_entry one_node[] = {
	{"cpulist", SYNTHETIC_READABLE, .show = show_all_cpus_list},
	{"cpumap", SYNTHETIC_READABLE, .show = show_all_cpus_mask},
	{"distance", SYNTHETIC_READABLE, .text = "10\n"},
	{"meminfo", SYNTHETIC_READABLE, .show = show_node_memory},
	{0},
};

static const struct synthetic_entry nodes[] = {
	{"has_cpu", SYNTHETIC_READABLE, .text = "0\n"},  {"has_memory", SYNTHETIC_READABLE, .text = "0\n"},
	{"node0", DIRECTORY, .children = one_node},      {"online", SYNTHETIC_READABLE, .text = "0\n"},
	{"possible", SYNTHETIC_READABLE, .text = "0\n"}, {0},
};

static const struct synthetic_entry system_devices[] = {
	{"cpu", DIRECTORY, .children = cpus, .family = &(const struct family){.next = next_cpu}},
	{"node", DIRECTORY, .children = nodes},
	{0},
};

static const struct synthetic_entry memory_management[] = {
	DIRECTORY_OF("transparent_hugepage", {"hpage_pmd_size", SYNTHETIC_READABLE, .text = "2097152\n"}),
	{0},
};

/* Programs that look for hardware expect these to be there, even if empty. */
static const struct synthetic_entry classes[] = {
	{"block", .mode = DIRECTORY},
	{"input", .mode = DIRECTORY},
	{"net", DIRECTORY, .family = &network_interfaces},
	{"power_supply", .mode = DIRECTORY},
	{"thermal", .mode = DIRECTORY},
	{0},
};

static const struct synthetic_entry top_entries[] = {
	{"block", .mode = DIRECTORY},
	{"bus", .mode = DIRECTORY},
	{"class", DIRECTORY, .children = classes},
	DIRECTORY_OF("dev", {"block", .mode = DIRECTORY}, {"char", .mode = DIRECTORY}),
	DIRECTORY_OF("devices", {"system", DIRECTORY, .children = system_devices}),
	DIRECTORY_OF("fs", {"cgroup", .mode = SYNTHETIC_DIRECTORY}),
	DIRECTORY_OF("kernel", {"mm", DIRECTORY, .children = memory_management}),
	{"module", .mode = DIRECTORY},
	{0},
};

int sysfs_create(const struct filesystem_request *request, struct inode **root)
{
	static const struct synthetic_entry top = {.mode = SYNTHETIC_DIRECTORY, .children = top_entries};
	static const struct filesystem_ops ops = {.type = "sysfs",
	                                          .magic = SYSFS_MAGIC,
	                                          .snapshot = &plain_filesystem_kind,
	                                          .release = synthetic_release};
	return synthetic_create(request->container, &ops, sizeof(struct synthetic_filesystem), &top, root);
}
