#include "oci/cgroup/files.h"

#include <ctype.h>
#include <ftw.h>
#include <linux/magic.h>
#include <sys/statfs.h>

#include "base/alloc.h"
#include "base/host.h"
#include "oci/host/files.h"
#include "oci/report.h"

enum { CONTENT_SIZE_MAX = 1 << 20, LINKS_OF_A_LEAF = 2, OPEN_FOLDERS_MAX = 16 };

bool cgroup_is_unified(void)
{
	static struct statfs root;
	if (!root.f_type)
		statfs(CGROUP_ROOT, &root);
	return root.f_type == CGROUP2_SUPER_MAGIC;
}

int cgroup_open(const struct cgroup *cgroup, const char *file, int flags)
{
	int fd = -ENOENT;
	for (size_t i = 0; fd == -ENOENT && i < cgroup->count; i++) {
		auto_free char *path = need(alloc_printf("%s/%s", cgroup->directories[i], file));
		fd = (int)host_result(open(path, flags | O_CLOEXEC));
	}
	return fd;
}

int cgroup_write(const struct cgroup *cgroup, const char *file, const char *value)
{
	auto_close int fd = cgroup_open(cgroup, file, O_WRONLY);
	/* An empty write would not reach the kernel. */
	return fd < 0 ? fd : host_write_all(fd, *value ? value : "\n", MAX(strlen(value), 1));
}

bool cgroup_has(const struct cgroup *cgroup, const char *file)
{
	auto_close int fd = cgroup_open(cgroup, file, O_PATH);
	return fd >= 0;
}

char *cgroup_read(const struct cgroup *cgroup, const char *file)
{
	auto_close int fd = cgroup_open(cgroup, file, O_RDONLY);
	auto_buf struct buf content = buf_growing(CONTENT_SIZE_MAX);
	if (fd < 0 || descriptor_load(fd, &content))
		return NULL;
	const char *text = buf_text(&content);
	size_t length = strlen(text);
	return need(alloc_substring(text, length - (length && text[length - 1] == '\n')));
}

uint64_t cgroup_read_number(const struct cgroup *cgroup, const char *file, const char *key, uint64_t fallback)
{
	auto_free char *text = cgroup_read(cgroup, file);
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		if (key && (strcmp(strsep(&line, " "), key) != 0 || !line))
			continue;
		return strncmp(line, "max", strlen("max")) ? strtoull(line, NULL, 10) : CGROUP_UNLIMITED;
	}
	return fallback;
}

static bool parse_member(const char **list, unsigned long *member)
{
	char *end;
	*member = strtoul(*list, &end, 10);
	bool valid = isdigit((unsigned char)**list) && *member < CGROUP_SET_BITS;
	*list = end;
	return valid;
}

bool cgroup_parse_set(const char *list, struct cgroup_set *set)
{
	*set = (struct cgroup_set){0};
	while (*(list += strspn(list, ", \n"))) {
		unsigned long first;
		if (!parse_member(&list, &first))
			return false;
		unsigned long last = first;
		if (*list == '-') {
			list++;
			if (!parse_member(&list, &last) || last < first)
				return false;
		}
		for (; first <= last; first++)
			set->bytes[first / 8] |= (uint8_t)(1 << first % 8);
	}
	return true;
}

static int stop_at_a_process(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	if (kind != FTW_D)
		return FTW_CONTINUE;
	if (cgroup_read_number(CGROUP_AT(path), "cgroup.procs", NULL, 0))
		return FTW_STOP;
	return status->st_nlink == LINKS_OF_A_LEAF ? FTW_SKIP_SUBTREE : FTW_CONTINUE;
}

const char *cgroup_find_processes(const struct cgroup *cgroup)
{
	for (size_t i = 0; i < cgroup->count; i++)
		if (nftw(cgroup->directories[i], stop_at_a_process, OPEN_FOLDERS_MAX,
		         FTW_PHYS | FTW_ACTIONRETVAL) == FTW_STOP)
			return cgroup->directories[i];
	return NULL;
}
