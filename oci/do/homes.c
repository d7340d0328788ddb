#include "oci/do/homes.h"

#include <limits.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "oci/host/files.h"
#include "oci/report.h"
#include "oci/sandbox/namespaces.h"

#define HOMES "/home/"

/* Accounts below the first are services', whose "home" may be /usr/sbin. */
enum { FIRST_PERSON = 1000 };

static void add(struct buf *list, struct arena *owner, const char *path, uid_t user)
{
	char resolved[PATH_MAX];
	struct stat status;
	if (!path || !realpath(path, resolved) || stat(resolved, &status) < 0 || !S_ISDIR(status.st_mode))
		return;
	/* Such a "home" as /usr/sbin, /tmp or / is not the user's own. One on NFS may show another owner. */
	bool is_own = status.st_uid == user || !user || (user == geteuid() && !eaccess(resolved, W_OK));
	if (!is_own || status.st_mode & S_ISVTX || !resolved[1])
		return;
	const char *home = arena_string(owner, resolved);
	buf_put(list, &home, sizeof(home));
}

const char *const *homes_find(struct arena *owner)
{
	auto_buf struct buf list = buf_growing(SIZE_MAX);
	add(&list, owner, getenv("HOME"), geteuid());
	/* Not through NSS, where listing every user may mean asking a server. */
	FILE *accounts = fopen("/etc/passwd", "re");
	for (const struct passwd *account; accounts && (account = fgetpwent(accounts));) {
		uid_t user = account->pw_uid;
		if (!user || user == geteuid() || (user >= FIRST_PERSON && user != NOBODY))
			add(&list, owner, account->pw_dir, user);
	}
	if (accounts)
		fclose(accounts);
	buf_put_space(&list, sizeof(char *));
	return arena_adopt(owner, list.error ? NULL : alloc_copy(list.data, list.size));
}

bool homes_include_working_folder(const char *const *homes, const char *path)
{
	for (; *homes; homes++)
		if (!strcmp(*homes, path) || file_is_same(*homes, ".")) /* a bind gives it two names */
			return true;
	return !strncmp(path, HOMES, strlen(HOMES)) && !strchr(path + strlen(HOMES), '/');
}
