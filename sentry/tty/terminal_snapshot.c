/* A terminal in a snapshot, with its open ends and its session. */
#include "sentry/fs/pts/devpts.h"
#include "sentry/task/session.h"
#include "sentry/tty/job_control.h"
#include "sentry/vfs/file_snapshot.h"

SNAPSHOT_TYPE(tty_type, "terminal", tty_get, tty_put);

static void save_terminal(struct saver *saver, void *object)
{
	const struct tty *tty = object;
	save_path(saver, &tty->slave_path);
	save_bytes(saver, &tty->size, sizeof(tty->size));
	save_bool(saver, tty->locked);
	save_bool(saver, tty->exclusive);
	save_bool(saver, tty->deserted);
	save_discipline(saver, &tty->discipline);
}

static void *load_terminal(struct loader *loader)
{
	struct path slave_path = load_path(loader);
	struct tty *tty = NULL;
	if (loader->error || !load_try(loader, devpts_add_terminal(&slave_path, &tty)))
		return NULL;
	load_bytes(loader, &tty->size, sizeof(tty->size));
	tty->locked = load_bool(loader);
	tty->exclusive = load_bool(loader);
	tty->deserted = load_bool(loader);
	load_discipline(loader, &tty->discipline);
	tty->master_lacked_room = tty->slave_lacked_room = true; /* an epoll set may be waiting */
	return tty;
}

/* An empty foreground group moves to another session if the process of that id calls setsid. */
static void save_foreground(struct saver *saver, void *object)
{
	const struct tty *tty = object;
	save_ref(saver, &process_group_kind, tty->foreground);
	if (tty->foreground)
		save_ref(saver, &session_kind, tty->session);
}

static void load_foreground(struct loader *loader, void *object)
{
	struct process_group *foreground = load_optional_ref(loader, &process_group_kind);
	if (!foreground)
		return;
	struct session *session = loader->version < 1 ? foreground->session : load_ref(loader, &session_kind);
	if (session && load_check(loader, !session->tty))
		tty_attach_group(object, session, foreground);
}

/* The master of a terminal that `exec` made stays behind with that command. */
static void start_terminal(struct loader *loader, void *object)
{
	struct tty *tty = object;
	if (!tty->master_is_open)
		tty_lose_master(tty);
}

SNAPSHOT_KIND(tty_kind) = {
	.name = "terminal",
	.version = 1,
	.type = &tty_type,
	.save = save_terminal,
	.load = load_terminal,
	.save_links = save_foreground,
	.load_links = load_foreground,
	.start = start_terminal,
};

static void save_end(struct saver *saver, void *file)
{
	const struct tty_file *opened = tty_file_of(file);
	save_file_base(saver, file);
	save_ref(saver, &tty_kind, opened->tty);
	save_bool(saver, opened->is_master);
	save_bool(saver, tty_file_is_hung_up(opened));
}

static void *load_end(struct loader *loader)
{
	struct file_base base = load_file_base(loader);
	struct tty *tty = load_ref(loader, &tty_kind);
	bool is_master = load_bool(loader);
	bool is_hung_up = load_bool(loader);
	if (loader->error)
		return NULL;
	struct open_request request = {.path = base.path, .flags = base.flags};
	struct file *file = NULL;
	bool is_valid = inode_type(path_inode(&base.path)) == S_IFCHR && !(is_master && tty->master_is_open);
	if (load_check(loader, is_valid) && load_try(loader, tty_open_end(tty, is_master, &request, &file)))
		tty_file_of(file)->hang_ups -= is_hung_up;
	return file;
}

SNAPSHOT_KIND(tty_file_kind) = {
	.name = "terminal end", .type = &file_type, .save = save_end, .load = load_end};
