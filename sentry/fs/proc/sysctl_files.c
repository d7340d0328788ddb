/*
 * /proc/sys: a tree over the sorted paths of the table of tunables. A node's key holds the first row at or
 * below it, and the length of its own path in that row.
 */
#include "sentry/fs/proc/entries.h"
#include "sentry/identity/creds.h"
#include "sentry/system/sysctl.h"

static size_t row_of(const struct query *query)
{
	return (size_t)query->subject.key / SYSCTL_PATH_SIZE;
}

static int show_tunable(const struct query *query, struct buf *out)
{
	sysctl_show(query->container, &query->container->sysctls->table[row_of(query)], out);
	return 0;
}

static int store_tunable(const struct query *query, const char *text)
{
	if (query->caller->creds->uid.effective != 0)
		return -EPERM;
	return sysctl_store(query->container, &query->container->sysctls->table[row_of(query)], text);
}

static const struct synthetic_entry directory = {.mode = SYNTHETIC_DIRECTORY, .family = &sysctl_family};
static const struct synthetic_entry constant = {
	.mode = SYNTHETIC_READABLE, .seeks_to_end = true, .show = show_tunable};
static const struct synthetic_entry tunable = {
	.mode = SYNTHETIC_WRITABLE, .seeks_to_end = true, .show = show_tunable, .store = store_tunable};

static bool next_name(const struct query *query, int64_t from, struct member *member)
{
	const struct sysctl *table = query->container->sysctls->table;
	size_t first = row_of(query), start = (size_t)query->subject.key % SYSCTL_PATH_SIZE;
	for (size_t row = MAX(first, (size_t)from); row < query->container->sysctls->count; row++) {
		const char *path = table[row].path;
		if (strncmp(path, table[first].path, start) != 0)
			return false;
		size_t end = start + strcspn(path + start, "/");
		if (row > first && strncmp(path, table[row - 1].path, end + 1) == 0)
			continue; /* another row of the directory that came before */

		const struct synthetic_entry *file = table[row].writable ? &tunable : &constant;
		member->subject.key = (int64_t)(row * SYSCTL_PATH_SIZE + end + 1);
		return member_named(member, (int64_t)row, path[end] ? &directory : file, "%.*s",
		                    (int)(end - start), path + start);
	}
	return false;
}

const struct family sysctl_family = {.next = next_name};
