/* config.json's "mounts". */
#include "oci/config/sections.h"

#include "oci/report.h"
#include "sentry/vfs/filesystem.h"
#include "sentry/vfs/mount.h"

enum {
	BIND = 1 << 16,
	RECURSIVE = 1 << 17,
	FOLLOWS_HOST = 1 << 18,
	COPY_UP = 1 << 19,
	MAP_TOP = 1 << 20,
	MAP_ALL = 1 << 21,
	UNSUPPORTED = 1 << 22
};

/* The options that every type has. Those that change nothing ask for what a guest cannot tell apart. */
static const struct option {
	const char *name;
	unsigned set, clear;
	bool has_recursive_form; /* the same with an "r" in front, which is how each is applied anyway */
} generic_options[] = {
	{"ro", MOUNT_READ_ONLY, 0, true},
	{"rw", 0, MOUNT_READ_ONLY, true},
	{"nosuid", MOUNT_NO_SUID, 0, true},
	{"suid", 0, MOUNT_NO_SUID, true},
	{"nodev", MOUNT_NO_DEVICES, 0, true},
	{"dev", 0, MOUNT_NO_DEVICES, true},
	{"noexec", MOUNT_NO_EXEC, 0, true},
	{"exec", 0, MOUNT_NO_EXEC, true},
	{"noatime", MOUNT_NO_ATIME, 0, true},
	{"atime", 0, MOUNT_NO_ATIME, true},
	{"relatime", 0, MOUNT_NO_ATIME, true},
	{"strictatime", 0, MOUNT_NO_ATIME, true},
	{"norelatime", 0, 0, true},
	{"nostrictatime", 0, 0, true},
	{"diratime", 0, 0, true},
	{"nodiratime", 0, 0, true},
	{"nosymfollow", MOUNT_NO_SYMLINKS, 0, true},
	{"symfollow", 0, MOUNT_NO_SYMLINKS, true},
	{"bind", BIND, 0, false},
	{"rbind", BIND | RECURSIVE, 0, false},
	{"private", 0, FOLLOWS_HOST, true},
	{"unbindable", 0, FOLLOWS_HOST, true},
	{"slave", FOLLOWS_HOST, 0, true},
	{"shared", FOLLOWS_HOST, 0, true},
	{"defaults", 0, 0, false},
	{"async", 0, 0, false},
	{"silent", 0, 0, false},
	{"loud", 0, 0, false},
	{"lazytime", 0, 0, false},
	{"nolazytime", 0, 0, false},
	{"iversion", 0, 0, false},
	{"noiversion", 0, 0, false},
	{"nomand", 0, 0, false},
	{"mand", 0, 0, false},
	{"sync", 0, 0, false},
	{"dirsync", 0, 0, false},
	{"tmpcopyup", COPY_UP, 0, false},
	{"notmpcopyup", 0, COPY_UP, false},
	{"idmap", MAP_TOP, MAP_ALL, false},
	{"ridmap", MAP_ALL, MAP_TOP, false},
	{"remount", UNSUPPORTED, 0, false},
};

static const struct option *find_option(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(generic_options); i++) {
		const struct option *option = &generic_options[i];
		if (!strcmp(name, option->name) ||
		    (option->has_recursive_form && *name == 'r' && !strcmp(name + 1, option->name)))
			return option;
	}
	return NULL;
}

/* A guest has no SELinux, so the labels that an engine adds on such a host mean nothing to it. */
static bool is_label(const char *option)
{
	static const char *const keys[] = {"context=", "fscontext=", "defcontext=", "rootcontext="};
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (!strncmp(option, keys[i], strlen(keys[i])))
			return true;
	return false;
}

void config_list_mount_options(struct json_writer *writer)
{
	for (const struct option *option = generic_options;
	     option < generic_options + ARRAY_SIZE(generic_options); option++) {
		if (option->set & UNSUPPORTED)
			continue;
		json_put_string(writer, NULL, option->name);
		auto_free char *recursive = need(alloc_printf("r%s", option->name));
		if (option->has_recursive_form)
			json_put_string(writer, NULL, recursive);
	}
}

/* Returns the generic options as bits, and leaves the others in *own. */
static unsigned read_options(struct json array, const char **own)
{
	auto_buf struct buf text = buf_growing(JSON_SIZE_MAX);
	unsigned bits = 0;
	unsigned lasting = 0; /* runc applies "rro" and its kin last, so a plain "rw" does not undo them */
	for (const char **name = json_strings(array); *name; name++) {
		const struct option *option = find_option(*name);
		if (is_label(*name))
			continue;
		if (!option)
			buf_printf(&text, "%s%s", text.size ? "," : "", *name);
		else if (option->set & UNSUPPORTED)
			json_fail(array, "\"%s\" is not supported", *name);
		else
			bits = (bits | option->set) & ~option->clear;
		if (option && strcmp(*name, option->name) != 0)
			lasting = (lasting | (option->set & (BIND - 1))) & ~option->clear;
	}
	*own = arena_string(&array.document->arena, buf_text(&text));
	return bits | lasting;
}

const char *config_plain_path(struct arena *owner, const char *text)
{
	const char *rest = text;
	auto_buf struct buf path = buf_growing(JSON_SIZE_MAX);
	for (size_t length; *rest; rest += length + !!rest[length]) {
		length = strcspn(rest, "/");
		if (length > 1 || (length && *rest != '.'))
			buf_printf(&path, "/%.*s", (int)length, rest);
	}
	return arena_string(owner, path.size ? buf_text(&path) : "/");
}

static const char *read_destination(struct json json)
{
	const char *text = json_string(json, "");
	if (!*text)
		json_fail(json, "is empty");
	return config_plain_path(&json.document->arena, text);
}

static const struct mount_mapping *read_mapping(struct json item, unsigned bits)
{
	struct mount_mapping *mapping = json_allocate(item, struct mount_mapping, 1);
	mapping->uids = config_read_id_map(json_member(item, "uidMappings"));
	mapping->gids = config_read_id_map(json_member(item, "gidMappings"));
	mapping->recursive = bits & MAP_ALL;
	if (!mapping->uids.count != !mapping->gids.count)
		json_fail(item, "needs both uidMappings and gidMappings, or neither");
	return mapping->uids.count || bits & (MAP_TOP | MAP_ALL) ? mapping : NULL;
}

static const char *read_type(struct json type)
{
	const char *name = json_string(json_required(type), "");
	for (size_t i = 0; filesystem_type_name(i); i++)
		if (!strcmp(name, filesystem_type_name(i)))
			return name;
	json_fail(type, "\"%s\" is not supported; mount it on the host, and bind that", name);
	return name;
}

static struct mount_request read_mount(struct json item, const char *bundle)
{
	struct mount_request mount = {0};
	mount.destination = read_destination(json_required(json_member(item, "destination")));
	unsigned bits = read_options(json_member(item, "options"), &mount.options);
	mount.flags = bits & (BIND - 1);

	struct json type = json_member(item, "type");
	if (bits & BIND || !strcmp(json_string(type, ""), "bind")) {
		mount.source = config_host_path(json_member(item, "source"), bundle);
		mount.recursive = bits & RECURSIVE;
		/* A mount that the host made later would not be read-only. */
		mount.follows_host = bits & FOLLOWS_HOST && !(bits & MOUNT_READ_ONLY);
	} else {
		mount.type = read_type(type);
		mount.source = json_string(json_member(item, "source"), mount.type);
	}
	if (*mount.options && !strcmp(mount.type ?: "", "proc"))
		json_fail(json_member(item, "options"), "\"%s\" is not supported for proc", mount.options);
	mount.copies_up = bits & COPY_UP;
	if (mount.copies_up && strcmp(mount.type ?: "", "tmpfs") != 0)
		json_fail(json_member(item, "options"), "\"tmpcopyup\" is only for a tmpfs");
	mount.mapping = read_mapping(item, bits);
	if (mount.mapping && mount.type)
		json_fail(item, "only a bind can have its ids mapped");
	return mount;
}

void config_read_mounts(struct json array, const char *bundle, struct container_spec *guest)
{
	size_t count = json_length(array);
	struct mount_request *mounts = json_allocate(array, struct mount_request, 1 + count);
	bool has_dev = false;
	for (size_t i = 0; i < count; i++) {
		mounts[1 + i] = read_mount(json_item(array, i), bundle);
		has_dev |= mount_request_is_dev(&mounts[1 + i]);
	}
	/* Every container has the usual devices, and no node is ever made on the host. */
	mounts[0] = (struct mount_request){"/dev", "tmpfs", "tmpfs", "mode=755", .flags = MOUNT_NO_SUID};
	guest->mounts = mounts + has_dev;
	guest->mount_count = count + !has_dev;
}
