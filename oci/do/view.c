#include "oci/do/view.h"

#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/host.h"
#include "base/path_text.h"
#include "oci/config/sections.h"
#include "oci/do/homes.h"
#include "oci/do/volumes.h"
#include "oci/host/files.h"
#include "oci/report.h"
#include "sentry/vfs/mount.h"

/* Not /var or /run, where services keep their data, their homes and their sockets. */
static const char *const system_folders[] = {"/usr",   "/bin",    "/sbin", "/lib", "/lib32",
                                             "/lib64", "/libx32", "/etc",  "/opt"};

/* What is in these is the whole host's, and nobody's work. */
static const char *const common_folders[] = {"/",        "/home",    "/tmp",    "/var",
                                             "/var/tmp", "/var/lib", "/dev/shm"};
static const char *const kernel_folders[] = {"/proc", "/sys", "/dev", "/run"};

enum { PLAIN = MOUNT_NO_SUID | MOUNT_NO_DEVICES, INERT = PLAIN | MOUNT_NO_EXEC };

static const struct mount_request private_mounts[] = {
	{"/proc", "proc", "proc", "", .flags = INERT},
	{"/sys", "sysfs", "sysfs", "", .flags = INERT | MOUNT_READ_ONLY},
	{"/sys/fs/cgroup", "cgroup2", "cgroup", "", .flags = INERT | MOUNT_READ_ONLY},
	{"/dev", "tmpfs", "tmpfs", "mode=755,size=64m", .flags = MOUNT_NO_SUID},
	{"/dev/pts", "devpts", "devpts", "ptmxmode=0666,mode=0620", .flags = MOUNT_NO_SUID | MOUNT_NO_EXEC},
	{"/dev/shm", "tmpfs", "shm", "mode=1777", .flags = PLAIN},
	{"/tmp", "tmpfs", "tmpfs", "mode=1777", .flags = PLAIN},
	{"/var/tmp", "tmpfs", "tmpfs", "mode=1777", .flags = PLAIN},
};

struct view {
	struct config *config;
	struct mount_request *mounts; /* each comes after those that it lies in */
	size_t count;
};

/* It covers what was added at the same place before. */
static void add(struct view *view, struct mount_request mount)
{
	view->mounts = need(alloc_resize(view->mounts, view->count, view->count + 1, sizeof(mount)));
	size_t at = view->count++;
	for (; at && strlen(view->mounts[at - 1].destination) > strlen(mount.destination); at--)
		view->mounts[at] = view->mounts[at - 1];
	view->mounts[at] = mount;
}

/* The mount that the guest finds at a path, or NULL for the root. */
static struct mount_request *mount_at(const struct view *view, const char *path)
{
	for (size_t i = view->count; i--;)
		if (path_is_within(path, view->mounts[i].destination))
			return &view->mounts[i];
	return NULL;
}

static bool is_volume(const struct mount_request *mount)
{
	return mount && !mount->type && !mount->rarely_changes && !mount->overlay;
}

static void add_system_folders(struct view *view)
{
	struct config *config = view->config;
	struct setting *links = arena_array(&config->arena, struct setting, ARRAY_SIZE(system_folders));
	for (size_t i = 0; i < ARRAY_SIZE(system_folders); i++) {
		const char *folder = system_folders[i];
		char target[PATH_MAX];
		long length = host_result(readlink(folder, target, sizeof(target)));
		if (length > 0)
			links[config->link_count++] = (struct setting){
				folder + 1,
				arena_adopt(&config->arena, alloc_substring(target, (size_t)length))};
		else if (length != -ENOENT)
			add(view, (struct mount_request){
					  .destination = folder,
					  .source = folder,
					  .flags = MOUNT_READ_ONLY | PLAIN,
					  .recursive = true,
					  .rarely_changes = true,
					  .public_only = true,
				  });
	}
	config->links = links;
	config->guest.root_read_only = true;
}

/* As an image, the host's own root would show its homes, and what only root may read. */
static const char *find_image(const struct invocation *invocation)
{
	const char *name = cli_value(invocation, FLAG_ROOTFS);
	return name && file_is_same(name, "/") ? NULL : name;
}

static int use_image(struct config *config, const char *name)
{
	char path[PATH_MAX];
	struct stat status;
	if (!realpath(name, path) || stat(path, &status) < 0)
		return fail_host("--rootfs=%s", name);
	if (!S_ISDIR(status.st_mode))
		return fail(-ENOTDIR, "--rootfs=%s", name);
	config->root = arena_string(&config->arena, path);
	config->guest.root_overlay = true;
	return 0;
}

/* On most hosts /bin/tool lies in the mount at /usr. */
static const char *follow_system_link(struct config *config, const char *path)
{
	size_t length = strcspn(path + 1, "/");
	for (const struct setting *link = config->links; link < config->links + config->link_count; link++) {
		if (strlen(link->name) != length || strncmp(link->name, path + 1, length) != 0)
			continue;
		auto_free char *followed = need(alloc_printf("/%s%s", link->value, path + 1 + length));
		return config_plain_path(&config->arena, followed);
	}
	return path;
}

static int add_volumes(struct view *view, const char **texts)
{
	for (; texts && *texts; texts++) {
		struct mount_request bind;
		int error = volume_read(*texts, &view->config->arena, &bind);
		if (error)
			return error;
		bind.destination = follow_system_link(view->config, bind.destination);
		/* A system folder stays read-only, and its layer holds only the mount point that it lacks. */
		struct mount_request *around = mount_at(view, bind.destination);
		if (around && around->rarely_changes && access(bind.destination, F_OK) < 0)
			around->overlay = true;
		add(view, bind);
	}
	return 0;
}

static bool is_within_any(const char *path, const char *const *folders, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (path_is_within(path, folders[i]))
			return true;
	return false;
}

static const char *find_obstacle(const char *path, const char *const *homes)
{
	if (!path || faccessat(AT_FDCWD, ".", R_OK | X_OK, AT_EACCESS) < 0)
		return "it cannot be read";
	if (homes_include_working_folder(homes, path))
		return "it is a home folder";
	bool is_common = is_within_any(path, kernel_folders, ARRAY_SIZE(kernel_folders)) &&
	                 !path_is_within(path, "/dev/shm") && !path_is_within(path, "/run/media");
	for (size_t i = 0; i < ARRAY_SIZE(common_folders); i++)
		is_common |= !strcmp(path, common_folders[i]);
	return is_common ? "it belongs to the whole host" : NULL;
}

bool view_may_share_working_folder(void)
{
	char own[PATH_MAX];
	auto_arena struct arena owner = {0};
	return !find_obstacle(getcwd(own, sizeof(own)), homes_find(&owner));
}

/* Returns the directory to start in, or NULL. */
static const char *add_working_folder(struct view *view, const char *const *homes,
                                      struct working_folder *folder)
{
	char own[PATH_MAX];
	const char *path = getcwd(own, sizeof(own)) ? arena_string(&view->config->arena, own) : NULL;
	folder->path = path;
	const struct mount_request *around = path ? mount_at(view, path) : NULL;
	if (is_volume(around)) {
		bool shows_it = !strcmp(around->source, around->destination);
		folder->obstacle = shows_it ? NULL : "a volume covers it";
		folder->writes_through = shows_it && !(around->flags & MOUNT_READ_ONLY);
		return shows_it ? path : around->destination;
	}
	folder->obstacle = find_obstacle(path, homes);
	if (folder->obstacle)
		return NULL;
	/* By ".", since the caller need not be able to search the folders above. */
	add(view, (struct mount_request){
			  .destination = path,
			  .source = ".",
			  .flags = PLAIN,
			  .recursive = true,
			  .overlay = true,
			  .public_only = !geteuid() &&
	                                 is_within_any(path, system_folders, ARRAY_SIZE(system_folders)),
		  });
	return path;
}

static void hide_homes(struct view *view, const char *const *homes)
{
	for (; *homes; homes++) {
		const struct mount_request *around = mount_at(view, *homes);
		if (around && !around->type && !is_volume(around) && strcmp(around->destination, *homes) != 0)
			add(view, (struct mount_request){*homes, "tmpfs", "tmpfs", "mode=755",
			                                 .flags = MOUNT_READ_ONLY});
	}
}

/* In the empty root it would be read-only. One that holds other mounts is left so. */
static void add_start_directory(struct view *view, const char *directory)
{
	struct config *config = view->config;
	if (config->root || !directory || *directory != '/' || strstr(directory, ".."))
		return;
	const char *path = config_plain_path(&config->arena, directory);
	bool is_taken = !path[1] || mount_at(view, path) ||
	                is_within_any(path, system_folders, ARRAY_SIZE(system_folders));
	for (size_t i = 0; i < view->count; i++)
		is_taken |= path_is_within(view->mounts[i].destination, path);
	if (!is_taken)
		add(view, (struct mount_request){path, "tmpfs", "tmpfs", "mode=1777", .flags = PLAIN});
}

int view_describe(const struct invocation *invocation, struct config *config, struct working_folder *folder)
{
	static const char *const no_paths[] = {NULL};
	struct container_spec *guest = &config->guest;
	struct view view = {.config = config};
	const char *image = find_image(invocation);
	if (!image)
		add_system_folders(&view);
	for (size_t i = 0; i < ARRAY_SIZE(private_mounts); i++)
		add(&view, private_mounts[i]);
	int error =
		(image ? use_image(config, image) : 0) ?: add_volumes(&view, invocation->values[FLAG_VOLUME]);

	const char *const *homes = homes_find(&config->arena);
	guest->process.directory = add_working_folder(&view, homes, folder) ?: guest->process.directory;
	hide_homes(&view, homes);
	add_start_directory(&view, cli_value(invocation, FLAG_WORKDIR));
	guest->mounts = arena_adopt(&config->arena, view.mounts);
	guest->mount_count = view.count;
	guest->masked_paths = guest->read_only_paths = no_paths;
	return error;
}
