/* What config.json asks of the host, checked first so that a fault can be told by its field. */
#include "oci/config/sections.h"

#include <sys/stat.h>
#include <sys/statvfs.h>

#include "oci/host/files.h"
#include "sentry/abi/file.h"
#include "sentry/vfs/mount.h"

enum { MEMORY_MIN = 2 << 20 };

/* Any other failure may pass once the sandbox has its own ids, and is reported then if it does not. */
static void check_path(struct json field, const char *path, bool is_folder)
{
	struct stat status;
	int error = stat(path, &status) ? -errno : is_folder && !S_ISDIR(status.st_mode) ? -ENOTDIR : 0;
	if (error == -ENOENT || error == -ENOTDIR)
		json_fail(field, "%s: %s", path,
		          error == -ENOENT ? "no such file or directory" : "not a directory");
}

static void check_binds(struct json mounts, const struct container_spec *guest)
{
	size_t count = json_length(mounts);
	const struct mount_request *listed = guest->mounts + guest->mount_count - count;
	for (size_t i = 0; i < count; i++)
		if (!listed[i].type)
			check_path(json_member(json_item(mounts, i), "source"), listed[i].source, false);
}

/* The Sentry decides what these flags forbid, so it must know those of the host's mount. */
static unsigned restrictions_at(const char *path)
{
	struct statvfs host;
	if (statvfs(path, &host))
		return 0;
	return (host.f_flag & ST_NOSUID ? MOUNT_NO_SUID : 0) |
	       (host.f_flag & ST_NODEV ? MOUNT_NO_DEVICES : 0) |
	       (host.f_flag & ST_NOEXEC ? MOUNT_NO_EXEC : 0) |
	       (host.f_flag & ABI_ST_NOSYMFOLLOW ? MOUNT_NO_SYMLINKS : 0);
}

static void inherit_restrictions(struct config *config)
{
	struct container_spec *guest = &config->guest;
	struct mount_request *mounts = (struct mount_request *)guest->mounts; /* the config's own */
	guest->root_flags = restrictions_at(config->root);
	for (size_t i = 0; i < guest->mount_count; i++)
		if (!mounts[i].type)
			mounts[i].flags |= restrictions_at(mounts[i].source);
}

static void check_namespaces(struct json object, const struct config *config)
{
	struct json namespaces = json_member(object, "namespaces");
	for (size_t i = 0; i < json_length(namespaces); i++) {
		struct json path = json_member(json_item(namespaces, i), "path");
		if (json_has_content(path))
			check_path(path, json_string(path, ""), false);
	}
	/* As `runc spec --rootless` writes it, when root runs that. */
	const struct id_map *uids = &config->uids;
	if (uids->count == 1 && uids->ranges->count == 1 && !uids->ranges->outside && caller_owns("/run"))
		json_fail(json_member(object, "uidMappings"),
		          "maps only the host's root, as whom no sandbox runs; map another user");
}

int config_check_host(struct config *config)
{
	struct json top = json_root(&config->document), platform = json_member(top, "linux");
	check_path(json_member(json_member(top, "root"), "path"), config->root, true);
	check_binds(json_member(top, "mounts"), &config->guest);
	check_namespaces(platform, config);
	inherit_restrictions(config);
	int64_t memory = config->resources.guest.memory;
	if (memory > 0 && memory < MEMORY_MIN)
		json_fail(json_member(json_member(json_member(platform, "resources"), "memory"), "limit"),
		          "is in bytes, and no sandbox starts in so few");
	return config->document.error;
}
