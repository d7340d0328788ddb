/* The two ends of a terminal as open files: opening, reading, writing, closing and hanging up. */
#include "sentry/tty/terminal.h"

#include "base/alloc.h"
#include "sentry/abi/poll.h"
#include "sentry/identity/creds.h"
#include "sentry/task/process.h"
#include "sentry/task/session.h"
#include "sentry/time/clock.h"
#include "sentry/tty/job_control.h"

#define HUNG_UP (POLL_READABLE | POLL_WRITABLE | POLL_UNMASKABLE)
#define NS_PER_VTIME (100 * NS_PER_MS)

static uint32_t master_readiness(const struct tty *tty)
{
	const struct discipline *discipline = &tty->discipline;
	return (discipline_displayable(discipline) ? POLL_READABLE : 0) |
	       (discipline->packet_status ? POLL_READABLE | POLLPRI : 0) |
	       (discipline_is_typable(discipline) ? POLL_WRITABLE : 0) | (tty->deserted ? POLLHUP : 0);
}

static uint32_t slave_readiness(const struct tty *tty, size_t input_wanted)
{
	return (discipline_consumable(&tty->discipline) >= input_wanted ? POLL_READABLE : 0) |
	       (discipline_is_writable(&tty->discipline) ? POLL_WRITABLE : 0);
}

/* Room is news only to an end that has lacked it. Otherwise each write would raise SIGIO for its own writer.
 */
static void notify(struct wait_queue *queue, uint32_t readiness, bool *lacked_room)
{
	uint32_t news = *lacked_room ? readiness : readiness & ~(uint32_t)POLL_WRITABLE;
	*lacked_room = !(readiness & POLL_WRITABLE);
	if (news)
		wait_queue_notify(queue, news);
}

void tty_wake(struct tty *tty)
{
	notify(&tty->master_events, master_readiness(tty), &tty->master_lacked_room);
	notify(&tty->slave_events, slave_readiness(tty, 1), &tty->slave_lacked_room);
}

/* For whoever may now wait for room. */
static void note_lack_of_room(struct tty *tty)
{
	tty->master_lacked_room |= !discipline_is_typable(&tty->discipline);
	tty->slave_lacked_room |= !discipline_is_writable(&tty->discipline);
}

static long wake_after(struct tty *tty, long moved)
{
	if (moved >= 0)
		tty_wake(tty);
	else
		note_lack_of_room(tty);
	return moved;
}

static uint32_t terminal_poll(struct file *file, struct task *task)
{
	const struct tty_file *opened = tty_file_of(file);
	note_lack_of_room(opened->tty);
	if (opened->is_master)
		return master_readiness(opened->tty);
	if (tty_file_is_hung_up(opened))
		return HUNG_UP;

	const struct discipline *discipline = &opened->tty->discipline;
	const uint8_t *characters = discipline->settings.modes.characters;
	bool counts = !discipline_is_canonical(discipline) && characters[VMIN] && !characters[VTIME];
	return slave_readiness(opened->tty, counts ? characters[VMIN] : 1);
}

/* In packet mode a read gives either one byte of status, or TIOCPKT_DATA and then data. */
static long read_packet(struct discipline *discipline, struct io *io)
{
	uint8_t status = discipline->packet_status;
	long copied = io_put(io, &status, sizeof(status));
	if (copied < 0)
		return copied;
	discipline->packet_status = TIOCPKT_DATA;
	long data = status == TIOCPKT_DATA && io->left ? discipline_display(discipline, io) : 0;
	return copied + MAX(data, 0);
}

static long master_read(struct file *file, struct io *io)
{
	struct tty *tty = tty_file_of(file)->tty;
	struct discipline *discipline = &tty->discipline;
	if (!io->left)
		return 0;
	if (!(master_readiness(tty) & POLL_READABLE))
		return tty->deserted ? -EIO : -EAGAIN;
	return wake_after(tty, discipline->packet_mode ? read_packet(discipline, io)
	                                               : discipline_display(discipline, io));
}

static long master_write(struct file *file, struct io *io)
{
	struct tty *tty = tty_file_of(file)->tty;
	if (!io->left)
		return 0;
	/* Keys that only edit the line never fill the input, so nothing else would interrupt a long write. */
	if (io->done && io->task->process) {
		sched_pause();
		if (task_is_interrupted(io->task)) {
			tty->master_lacked_room = true; /* as the short count will say */
			tty_wake(tty);
			return -ERESTARTSYS;
		}
	}
	return wake_after(tty, discipline_type(&tty->discipline, io));
}

/* When a read may end, by the rules of VMIN and VTIME. */
struct read_rule {
	size_t enough;
	int64_t deadline;
	int64_t pause_max; /* between characters, once there is one; or 0 */
};

static struct read_rule read_rule_of(const struct discipline *discipline)
{
	if (discipline_has(discipline, ICANON))
		return (struct read_rule){.deadline = DEADLINE_NEVER};
	size_t least = discipline->settings.modes.characters[VMIN];
	int64_t time = discipline->settings.modes.characters[VTIME] * NS_PER_VTIME;
	if (least)
		return (struct read_rule){.enough = least, .deadline = DEADLINE_NEVER, .pause_max = time};
	return (struct read_rule){.enough = 1, .deadline = deadline_after(time)};
}

/* Reads what there is, or waits for something. Gives 0 at the deadline. Can wait. */
static long await_input(struct tty_file *opened, struct io *io, int64_t deadline)
{
	struct tty *tty = opened->tty;
	while (!tty_file_is_hung_up(opened)) {
		long count = discipline_read(&tty->discipline, io);
		if (count != -EAGAIN)
			return wake_after(tty, count);
		if (deadline_left(deadline) == 0)
			return 0;
		if (io->flags & O_NONBLOCK)
			return -EAGAIN;
		if (wait_queue_block(&tty->slave_events, io->task, POLL_READABLE, deadline) == -EINTR)
			return -ERESTARTSYS;
	}
	return tty->master_is_open ? 0 : -EIO;
}

static long slave_read(struct file *file, struct io *io)
{
	struct tty_file *opened = tty_file_of(file);
	if (tty_file_is_hung_up(opened))
		return 0;
	int error = io->task->replay.again ? 0 : tty_require_foreground(opened->tty, io->task, SIGTTIN);
	if (error || !io->left)
		return error;

	struct read_rule rule = read_rule_of(&opened->tty->discipline);
	long total = 0;
	do {
		long count = await_input(opened, io, replay_deadline(io->task, rule.deadline));
		if (count <= 0)
			return total ? total : count;
		total += count;
		if (rule.pause_max)
			rule.deadline = deadline_after(rule.pause_max);
	} while (io->left && io->done < rule.enough);
	return total;
}

static long slave_write(struct file *file, struct io *io)
{
	struct tty *tty = tty_file_of(file)->tty;
	if (tty_file_is_hung_up(tty_file_of(file)))
		return -EIO;
	int error =
		discipline_has(&tty->discipline, TOSTOP) ? tty_require_foreground(tty, io->task, SIGTTOU) : 0;
	if (error || !io->left)
		return error;
	return wake_after(tty, discipline_write(&tty->discipline, io));
}

void tty_hang_up(struct tty *tty)
{
	tty->hang_ups++;
	tty_hang_up_session(tty);
	discipline_flush_input(&tty->discipline);
	discipline_set_flow(&tty->discipline, FLOW_RUNNING);
	discipline_reset_settings(&tty->discipline);
	wait_queue_notify(&tty->slave_events, HUNG_UP);
}

struct tty *tty_get(struct tty *tty)
{
	ref_get(&tty->ref);
	return tty;
}

void tty_put(struct tty *tty)
{
	if (!tty || !ref_put(&tty->ref))
		return;
	tty_detach(tty);
	tty->driver->release(tty);
}

void tty_lose_master(struct tty *tty)
{
	tty->master_is_open = false;
	tty->driver->master_closed(tty);
	tty_hang_up(tty);
}

static void terminal_release(struct file *file)
{
	struct tty_file *opened = tty_file_of(file);
	struct tty *tty = opened->tty;
	if (opened->is_master) {
		tty_lose_master(tty);
	} else if (--tty->open_slaves == 0) {
		tty->deserted = true;
		wait_queue_notify(&tty->master_events, POLL_READABLE | POLLHUP);
	}
	alloc_free(opened);
	tty_put(tty);
}

static int terminal_default_owner(struct file *file, const struct task *task)
{
	const struct tty_file *opened = tty_file_of(file);
	const struct process_group *foreground = opened->is_master ? NULL : opened->tty->foreground;
	return foreground ? -foreground->id : task->process->pid;
}

static const struct file_ops master_ops = {
	.kind = "terminal master",
	.snapshot = &tty_file_kind,
	.read = master_read,
	.write = master_write,
	.poll = terminal_poll,
	.ioctl = tty_ioctl,
	.default_owner = terminal_default_owner,
	.release = terminal_release,
};

static const struct file_ops slave_ops = {
	.kind = "terminal",
	.snapshot = &tty_file_kind,
	.read = slave_read,
	.write = slave_write,
	.poll = terminal_poll,
	.ioctl = tty_ioctl,
	.default_owner = terminal_default_owner,
	.release = terminal_release,
};

struct tty *tty_of_file(struct file *file)
{
	return file->ops == &master_ops || file->ops == &slave_ops ? tty_file_of(file)->tty : NULL;
}

int tty_open_end(struct tty *tty, bool is_master, const struct open_request *request, struct file **out)
{
	struct tty_file *opened = alloc_new(struct tty_file);
	if (!opened)
		return -ENOMEM;
	file_init(&opened->file, is_master ? &master_ops : &slave_ops, &request->path, request->flags);
	opened->file.events = is_master ? &tty->master_events : &tty->slave_events;
	opened->tty = tty_get(tty);
	opened->is_master = is_master;
	opened->hang_ups = tty->hang_ups;
	tty->master_is_open |= is_master;
	tty->open_slaves += !is_master;
	*out = &opened->file;
	return 0;
}

static void send_key_signal(struct discipline *discipline, int signal)
{
	tty_signal_foreground(container_of(discipline, struct tty, discipline), signal);
}

void tty_init(struct tty *tty, const struct tty_driver *driver, const struct path *slave_path)
{
	ref_init(&tty->ref);
	tty->driver = driver;
	tty->slave_path = path_get(slave_path);
	tty->locked = true;
	tty->discipline.signal = send_key_signal;
	discipline_reset_settings(&tty->discipline);
}

int tty_open_slave(struct tty *tty, const struct open_request *request, struct file **out)
{
	if (tty->locked || !tty->master_is_open)
		return -EIO;
	if (tty->exclusive && !creds_capable(request->task->creds, CAP_SYS_ADMIN))
		return -EBUSY;
	int error = tty_open_end(tty, false, request, out);
	if (error)
		return error;
	tty->deserted = false;
	if (!(request->flags & O_NOCTTY) && file_is_readable(*out))
		tty_offer(tty, request->task->process);
	return 0;
}

int tty_open_controlling(const struct open_request *request, struct file **out)
{
	struct tty *tty = tty_of_process(request->task->process);
	return tty ? tty_open_slave(tty, request, out) : -ENXIO;
}

void tty_set_size(struct tty *tty, const struct abi_winsize *size)
{
	if (memcmp(&tty->size, size, sizeof(*size)) == 0)
		return;
	tty->size = *size;
	tty_signal_foreground(tty, SIGWINCH);
}

void tty_resize(struct tty *tty, uint16_t rows, uint16_t columns)
{
	tty_set_size(tty, &(struct abi_winsize){.rows = rows, .columns = columns});
}
