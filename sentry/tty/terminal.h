/* A terminal from the inside: what the files of this module and its drivers share. */
#pragma once

#include "sentry/tty/discipline.h"
#include "sentry/tty/tty.h"
#include "sentry/vfs/path.h"

/* Neither waits. */
struct tty_driver {
	void (*master_closed)(struct tty *tty);
	void (*release)(struct tty *tty); /* drops slave_path, and frees the terminal */
};

/* Each open file holds a reference. Its session holds none, and loses it with the master. */
struct tty {
	struct ref ref;
	const struct tty_driver *driver;
	struct path slave_path;
	struct abi_winsize size;
	struct wait_queue master_events, slave_events;
	bool master_lacked_room, slave_lacked_room; /* since its queue was last told of room */

	bool master_is_open;
	bool locked;    /* until unlockpt */
	bool exclusive; /* TIOCEXCL */
	bool deserted;  /* a slave was open, and now none is */
	unsigned open_slaves;
	unsigned hang_ups;

	struct session *session; /* both are counted, and NULL unless it is a controlling terminal */
	struct process_group *foreground;

	struct discipline discipline;
};

struct tty_file {
	struct file file;
	struct tty *tty;
	bool is_master;
	unsigned hang_ups; /* the terminal's count when it was opened */
};

static inline struct tty_file *tty_file_of(struct file *file)
{
	return container_of(file, struct tty_file, file);
}

static inline bool tty_file_is_hung_up(const struct tty_file *opened)
{
	return !opened->is_master && opened->hang_ups != opened->tty->hang_ups;
}

static inline uint32_t tty_device(const struct tty *tty)
{
	return (uint32_t)path_inode(&tty->slave_path)->attributes.special_device;
}

extern const struct snapshot_kind tty_file_kind;

/* Sets up a zeroed terminal with neither end open. The caller holds a reference. */
void tty_init(struct tty *tty, const struct tty_driver *driver, const struct path *slave_path);
struct tty *tty_get(struct tty *tty);

/* Takes NULL. */
void tty_put(struct tty *tty);

DEFINE_CLEANUP(tty, struct tty, tty_put)
#define auto_tty __attribute__((cleanup(tty_cleanup)))

/* The first only makes the file. The second is open(2) on a slave, with its checks and effects. */
must_check int tty_open_end(struct tty *tty, bool is_master, const struct open_request *request,
                            struct file **out);
must_check int tty_open_slave(struct tty *tty, const struct open_request *request, struct file **out);

/* The driver of /dev/tty. */
int tty_open_controlling(const struct open_request *request, struct file **out);

/* Tells both ends' waiters what is ready. Call it after any change to the discipline. */
void tty_wake(struct tty *tty);

/* Makes each open slave useless, and ends the terminal's session as a dropped line would. */
void tty_hang_up(struct tty *tty);

/* What the close of its master does. */
void tty_lose_master(struct tty *tty);

void tty_set_size(struct tty *tty, const struct abi_winsize *size);

/* file_ops.ioctl. */
long tty_ioctl(struct file *file, struct task *task, unsigned number, struct uaddr argument);
