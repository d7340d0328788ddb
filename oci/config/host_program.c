/* The configuration that `glacis do` stands for. */
#include "oci/config/sections.h"

#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sentry/vfs/mount.h"

/* Not /var or /run, where services keep their data, their homes and their sockets. */
static const char *const system_folders[] = {"/usr",   "/bin",    "/sbin", "/lib", "/lib32",
                                             "/lib64", "/libx32", "/etc",  "/opt"};

enum { TASKS_MAX = 4096, INERT = MOUNT_NO_SUID | MOUNT_NO_DEVICES | MOUNT_NO_EXEC };

static const struct mount_request private_mounts[] = {
	{"/proc", "proc", "proc", "", .flags = INERT},
	{"/sys", "sysfs", "sysfs", "", .flags = INERT | MOUNT_READ_ONLY},
	{"/dev", "tmpfs", "tmpfs", "mode=755,size=64m", .flags = MOUNT_NO_SUID},
	{"/dev/pts", "devpts", "devpts", "ptmxmode=0666,mode=0620", .flags = MOUNT_NO_SUID | MOUNT_NO_EXEC},
	{"/dev/shm", "tmpfs", "shm", "mode=1777", .flags = MOUNT_NO_SUID | MOUNT_NO_DEVICES},
	{"/tmp", "tmpfs", "tmpfs", "mode=1777", .flags = MOUNT_NO_SUID | MOUNT_NO_DEVICES},
	{"/var/tmp", "tmpfs", "tmpfs", "mode=1777", .flags = MOUNT_NO_SUID | MOUNT_NO_DEVICES},
};

/* What Docker gives root. They count only inside the sandbox. */
static const int root_capabilities[] = {CAP_CHOWN,   CAP_DAC_OVERRIDE,    CAP_FOWNER, CAP_FSETID,
                                        CAP_KILL,    CAP_SETGID,          CAP_SETUID, CAP_SETPCAP,
                                        CAP_NET_RAW, CAP_SYS_CHROOT,      CAP_MKNOD,  CAP_AUDIT_WRITE,
                                        CAP_SETFCAP, CAP_NET_BIND_SERVICE};

/* The caller's home if it lies in a system folder, as it does on some hosts, or else NULL. */
static const char *exposed_home(struct json owner)
{
	const char *variable = getenv("HOME");
	char home[PATH_MAX];
	if (!variable || !realpath(variable, home))
		return NULL;
	struct stat status;
	if (stat(home, &status) < 0 || !S_ISDIR(status.st_mode) || status.st_uid != geteuid())
		return NULL; /* a service's account may name /usr/sbin */
	for (size_t i = 0; i < ARRAY_SIZE(system_folders); i++) {
		size_t length = strlen(system_folders[i]);
		if (!strncmp(home, system_folders[i], length) && home[length] == '/')
			return json_adopt(owner.document, alloc_string(home));
	}
	return NULL;
}

static void add_mounts(struct config *config, struct json owner)
{
	size_t most = ARRAY_SIZE(system_folders) + ARRAY_SIZE(private_mounts) + 1;
	struct mount_request *mounts = json_allocate(owner, struct mount_request, most);
	struct setting *links = json_allocate(owner, struct setting, ARRAY_SIZE(system_folders));
	size_t count = 0;
	for (size_t i = 0; i < ARRAY_SIZE(system_folders); i++) {
		const char *folder = system_folders[i];
		char target[PATH_MAX];
		long length = host_result(readlink(folder, target, sizeof(target)));
		if (length > 0)
			links[config->link_count++] = (struct setting){
				folder + 1,
				json_adopt(owner.document, alloc_substring(target, (size_t)length))};
		else if (length != -ENOENT)
			mounts[count++] = (struct mount_request){
				.destination = folder,
				.source = folder,
				.flags = MOUNT_READ_ONLY | MOUNT_NO_SUID | MOUNT_NO_DEVICES,
				.recursive = true,
				.rarely_changes = true,
			};
	}
	for (size_t i = 0; i < ARRAY_SIZE(private_mounts); i++)
		mounts[count++] = private_mounts[i];
	const char *home = exposed_home(owner);
	if (home)
		mounts[count++] =
			(struct mount_request){home, "tmpfs", "tmpfs", "", .flags = MOUNT_READ_ONLY};
	config->links = links;
	config->guest.mounts = mounts;
	config->guest.mount_count = count;
}

static struct process_spec describe_process(const char *const *arguments)
{
	static const char *const environment[] = {
		"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME=/tmp",
		"LANG=C.UTF-8", NULL};
	struct process_spec process = {
		.arguments = arguments,
		.environment = environment,
		.directory = "/tmp",
		.creds = {.uid = geteuid(), .gid = getegid(), .no_new_privs = true},
		.umask = 022,
	};
	struct capability_sets *sets = &process.creds.caps;
	for (size_t i = 0; i < ARRAY_SIZE(root_capabilities); i++)
		sets->bounding |= CAPABILITY_BIT(root_capabilities[i]);
	sets->permitted = sets->effective = process.creds.uid ? 0 : sets->bounding;
	return process;
}

void config_for_host_program(struct config *config, const char *const *arguments, uint32_t terminal_streams)
{
	static const char *const no_paths[] = {NULL};
	*config = (struct config){
		.document.owned = buf_growing(JSON_SIZE_MAX),
		.guest = {.process = describe_process(arguments),
	                  .init_is_ordinary = true,
	                  .root_read_only = true,
	                  .masked_paths = no_paths,
	                  .read_only_paths = no_paths},
		.public_files_only = true,
		.hostname = "glacis",
		.resources.guest.tasks = TASKS_MAX,
		.namespaces[NAMESPACE_NETWORK].wanted = true,
	};
	add_mounts(config, json_root(&config->document));
	config->guest.process.terminal_streams = terminal_streams;
	const char *type = terminal_streams ? getenv("TERM") : NULL;
	if (type)
		config_add_variable(config, &config->guest.process,
		                    json_adopt(&config->document, alloc_printf("TERM=%s", type)));
}
