#include "oci/container/state.h"

#include <dirent.h>
#include <limits.h>
#include <pwd.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/host.h"
#include "oci/host/files.h"
#include "oci/host/sockets.h"
#include "oci/report.h"

#define STATE_FILE "state.json"
#define CONFIG_FILE "saved-config.json" /* so that a bundle below --root never loses its own */
#define CONTROL_SOCKET "control"
#define ID_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_+-."

/* It also says which control protocol the container's Sentry speaks. A release reads every older one. */
enum { STATE_VERSION = 1 };

const char *status_name(enum status status)
{
	static const char *const names[] = {"creating", "created", "running", "paused", "stopped"};
	return names[status];
}

void state_close(struct state *state)
{
	host_close(&state->directory);
	alloc_free(state->path);
	json_document_free(&state->document);
	*state = NO_STATE;
}

char *state_root(const char *root)
{
	const char *session = getenv("XDG_RUNTIME_DIR");
	if (root)
		return need(alloc_string(root));
	if (caller_owns("/run"))
		return need(alloc_string("/run/glacis"));
	if (session && *session == '/')
		return need(alloc_printf("%s/glacis", session));
	return need(alloc_printf("/tmp/glacis-%u", geteuid()));
}

/* Whoever could write there could have a later command kill processes and run hooks. */
static bool is_open_to_others(const char *directory)
{
	bool was_there = !mkdir(directory, 0700) || errno == EEXIST;
	struct stat status;
	if (lstat(directory, &status) < 0)
		return was_there; /* then its owner has moved it, and can move it back */
	return status.st_uid != geteuid() || status.st_mode & S_IWOTH;
}

static int locate(struct state *state, const char *root, const char *id)
{
	if (!*id || id[strspn(id, ID_CHARACTERS)] || !strcmp(id, ".") || !strcmp(id, "..") ||
	    strlen(id) > NAME_MAX)
		return refuse("\"%s\" is not a container id: use up to %d letters, digits and _+-.", id,
		              NAME_MAX);
	auto_free char *directory = state_root(root);
	if (!root && is_open_to_others(directory))
		return refuse("%s is open to another user; name a folder of your own with --root", directory);
	*state = (struct state){.id = id, .directory = -1};
	state->path = need(alloc_printf("%s/%s", directory, id));
	return 0;
}

static int open_directory(struct state *state)
{
	state->directory = open(state->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	return (int)MIN(host_result(state->directory), 0);
}

static int keep_config(const struct state *state, const struct buf *text)
{
	auto_close int copy =
		openat(state->directory, CONFIG_FILE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	return copy < 0 ? host_errno() : host_write_all(copy, text->data, text->size);
}

int state_create(struct state *state, const char *root, const char *id, const struct config *config)
{
	int error = locate(state, root, id);
	if (error)
		return error;
	error = directory_make_with_parents(state->path, 0700);
	if (error == -EEXIST)
		return refuse("container \"%s\" already exists", id);
	if (error)
		return fail(error, "cannot make %s", state->path);
	state->created = host_clock(CLOCK_REALTIME);
	error = open_directory(state) ?: (int)host_result(flock(state->directory, LOCK_EX));
	error = error ?: keep_config(state, &config->document.text);
	if (!error)
		return 0;
	unlinkat(state->directory, CONFIG_FILE, 0);
	rmdir(state->path);
	return fail(error, "cannot write to %s", state->path);
}

static struct cgroup read_cgroup(struct json top)
{
	return (struct cgroup){
		.directories = json_strings(json_member(top, "cgroups")),
		.count = json_length(json_member(top, "cgroups")),
		.unit = json_optional_text(json_member(top, "systemScope"))
	                        ?: json_optional_text(json_member(top, "userScope")),
		.user_bus = json_member(top, "userScope").value,
	};
}

static int load(struct state *state)
{
	auto_free char *path = need(alloc_printf("%s/" STATE_FILE, state->path));
	auto_close int file = openat(state->directory, STATE_FILE, O_RDONLY | O_CLOEXEC);
	if (file < 0)
		return errno == ENOENT ? 0 : fail_host("cannot read %s", path);
	json_document_free(&state->document);
	state->bundle = NULL;
	state->cgroup = (struct cgroup){0};
	int error = json_load_descriptor(&state->document, path, file);
	if (error)
		return error;
	struct json top = json_root(&state->document);
	struct json version = json_required(json_member(top, "version"));
	if (json_unsigned(version, UINT64_MAX, STATE_VERSION) != STATE_VERSION)
		json_fail(version, "another release of glacis made this container");
	state->bundle = json_absolute_path(json_member(top, "bundle"));
	state->is_session = json_bool(json_member(top, "session"));
	state->created = json_signed(json_member(top, "created"), 0, INT64_MAX, 0);
	state->status = (enum status)json_unsigned(json_member(top, "status"), STATUS_PAUSED, 0);
	state->cgroup = read_cgroup(top);
	for (size_t role = 0; role < ROLES; role++) {
		struct json process = json_member(top, role_names[role].process);
		state->processes[role].pid = (pid_t)json_unsigned(json_member(process, "pid"), INT_MAX, 0);
		state->processes[role].start_time =
			json_unsigned(json_member(process, "startTime"), UINT64_MAX, 0);
	}
	return state->document.error;
}

int state_open_if_present(struct state *state, const char *root, const char *id)
{
	int error = locate(state, root, id);
	if (error)
		return error;
	error = open_directory(state);
	if (error)
		return error == -ENOENT ? 0 : fail(error, "cannot open %s", state->path);
	return load(state);
}

int state_open(struct state *state, const char *root, const char *id)
{
	int error = state_open_if_present(state, root, id);
	return !error && state->directory < 0 ? refuse("container \"%s\" does not exist", id) : error;
}

int state_lock(struct state *state)
{
	if (flock(state->directory, LOCK_EX) < 0)
		return fail_host("cannot lock %s", state->path);
	return load(state);
}

void state_unlock(struct state *state)
{
	flock(state->directory, LOCK_UN);
}

bool state_is_gone(const struct state *state)
{
	struct stat held;
	struct stat named;
	if (fstat(state->directory, &held) < 0 || !held.st_nlink)
		return true;
	/* Any other failure says nothing, and the next step will report it if it lasts. */
	if (stat(state->path, &named) < 0)
		return errno == ENOENT || errno == ENOTDIR;
	return held.st_ino != named.st_ino;
}

int state_save(const struct state *state)
{
	auto_json_writer struct json_writer writer = json_writer_create(false);
	json_open_object(&writer, NULL);
	json_put_number(&writer, "version", STATE_VERSION);
	json_put_text(&writer, "bundle", state->bundle);
	if (state->is_session)
		json_put_bool(&writer, "session", true);
	json_put_number(&writer, "created", state->created);
	json_put_number(&writer, "status", state->status);
	json_open_array(&writer, "cgroups");
	for (size_t i = 0; i < state->cgroup.count; i++)
		json_put_string(&writer, NULL, state->cgroup.directories[i]);
	json_close_array(&writer);
	if (state->cgroup.unit)
		json_put_string(&writer, state->cgroup.user_bus ? "userScope" : "systemScope",
		                state->cgroup.unit);
	for (size_t role = 0; role < ROLES; role++) {
		json_open_object(&writer, role_names[role].process);
		json_put_number(&writer, "pid", state->processes[role].pid);
		json_put_number(&writer, "startTime", (int64_t)state->processes[role].start_time);
		json_close_object(&writer);
	}
	json_close_object(&writer);

	auto_close int draft = file_draft(state->directory, STATE_FILE, 0600);
	int error = draft < 0 ? draft : json_write(&writer, draft) ?: file_publish(state->directory, STATE_FILE);
	return error ? fail(error, "cannot write %s/" STATE_FILE, state->path) : 0;
}

/* --root may name a folder that holds something else. */
static bool is_own_file(int directory, const char *name)
{
	struct stat status;
	if (!strcmp(name, CONTROL_SOCKET) || !strcmp(name, STATE_KEEPER_SOCKET))
		return !fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) && S_ISSOCK(status.st_mode);
	return !strcmp(name, STATE_FILE) || !strcmp(name, CONFIG_FILE) || file_is_draft_of(name, STATE_FILE);
}

int state_remove(const struct state *state)
{
	DIR *listing = opendir(state->path);
	if (!listing)
		return fail_host("cannot remove %s", state->path);
	for (const struct dirent *entry; (entry = readdir(listing));)
		if (is_own_file(state->directory, entry->d_name))
			unlinkat(state->directory, entry->d_name, 0);
	closedir(listing);
	return rmdir(state->path) < 0 ? fail_host("cannot remove %s", state->path) : 0;
}

int state_load_config_if_present(const struct state *state, struct config *config)
{
	if (!state->bundle || state->is_session)
		return 0;
	auto_free char *path = need(alloc_printf("%s/" CONFIG_FILE, state->path));
	auto_close int file = openat(state->directory, CONFIG_FILE, O_RDONLY | O_CLOEXEC);
	if (file < 0)
		return errno == ENOENT ? 0 : fail_host("cannot read %s", path);
	return config_load_descriptor(config, path, file, state->bundle);
}

int state_load_config(const struct state *state, struct config *config)
{
	int error = state_load_config_if_present(state, config);
	if (error || config->root || state->is_session)
		return error;
	return refuse("container \"%s\" is partly deleted; `glacis delete --force` finishes that", state->id);
}

enum status state_status(const struct state *state)
{
	/* Until there is a stand-in, the lock tells whether the creation goes on. */
	if (!state->processes[ROLE_STAND_IN].pid) {
		auto_close int probe = openat(state->directory, ".", O_RDONLY | O_CLOEXEC);
		return flock(probe, LOCK_SH | LOCK_NB) < 0 ? STATUS_CREATING : STATUS_STOPPED;
	}
	auto_close int stand_in = process_find(&state->processes[ROLE_STAND_IN]).pidfd;
	return stand_in < 0 ? STATUS_STOPPED : state->status;
}

int state_expect(const struct state *state, enum status expected, const char *changed)
{
	enum status status = state_status(state);
	if (status == expected)
		return 0;
	return refuse("container \"%s\" is %s, and cannot be %s", state->id, status_name(status), changed);
}

int64_t state_saved_at(const struct state *state)
{
	struct stat file;
	if (fstatat(state->directory, STATE_FILE, &file, 0) < 0)
		return 0;
	return file.st_mtim.tv_sec * NS_PER_SECOND + file.st_mtim.tv_nsec;
}

char *state_owner(const struct state *state)
{
	struct stat directory;
	if (fstat(state->directory, &directory) < 0)
		return need(alloc_string(""));
	const struct passwd *user = getpwuid(directory.st_uid);
	return need(user ? alloc_string(user->pw_name) : alloc_printf("#%u", directory.st_uid));
}

void state_describe(const struct state *state, enum status status, const struct config *config,
                    struct json_writer *writer)
{
	char created[TIMESTAMP_SIZE];
	json_format_time(state->created, created);
	json_open_object(writer, NULL);
	json_put_string(writer, "ociVersion", OCI_VERSION);
	json_put_string(writer, "id", state->id);
	json_put_number(writer, "pid", status == STATUS_STOPPED ? 0 : state->processes[ROLE_STAND_IN].pid);
	json_put_string(writer, "status", status_name(status));
	json_put_text(writer, "bundle", state->bundle ?: "");
	json_put_text(writer, "rootfs", config->root ?: "");
	json_put_string(writer, "created", created);
	auto_free char *owner = state_owner(state);
	json_put_text(writer, "owner", owner);
	if (config->annotation_count) {
		json_open_object(writer, "annotations");
		for (size_t i = 0; i < config->annotation_count; i++)
			json_put_string(writer, config->annotations[i].name, config->annotations[i].value);
		json_close_object(writer);
	}
	json_close_object(writer);
}

int state_listen(const struct state *state)
{
	int listener = socket_listen(state->directory, CONTROL_SOCKET, SOCK_SEQPACKET);
	return listener < 0 ? fail(listener, "cannot make a socket in %s", state->path) : listener;
}

int state_connect(const struct state *state)
{
	auto_free char *path = need(alloc_printf("%s/" CONTROL_SOCKET, state->path));
	int connection = socket_connect(path, SOCK_SEQPACKET);
	return connection < 0 ? refuse("container not running: \"%s\"", state->id) : connection;
}
