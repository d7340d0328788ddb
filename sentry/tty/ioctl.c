/* The requests that a terminal answers. At either end, those about settings and size mean the slave's. */
#include <linux/tty.h>
#include <sys/sysmacros.h>

#include "sentry/identity/creds.h"
#include "sentry/mm/guest.h"
#include "sentry/task/process.h"
#include "sentry/tty/job_control.h"
#include "sentry/vfs/fd_table.h"
#include "sentry/vfs/open.h"

/* One request, on its way through the groups below. Each gives -ENOTTY for what it does not know. */
struct request {
	struct tty_file *opened;
	struct tty *tty;
	struct discipline *discipline;
	struct task *task;
	unsigned number;
	struct uaddr argument;
};

static int reply(const struct request *request, int64_t value)
{
	return guest_put(request->task, request->argument, &(int){(int)value});
}

/* For a request that changes the line. The master is nobody's controlling terminal. */
static int require_foreground(const struct request *request)
{
	return request->opened->is_master ? 0 : tty_require_foreground(request->tty, request->task, SIGTTOU);
}

static int get_termio(const struct request *request)
{
	const struct abi_termios *modes = &request->discipline->settings.modes;
	struct abi_termio termio = {
		.input = (uint16_t)modes->input,
		.output = (uint16_t)modes->output,
		.control = (uint16_t)modes->control,
		.local = (uint16_t)modes->local,
		.discipline = modes->discipline,
	};
	memcpy(termio.characters, modes->characters, sizeof(termio.characters));
	return guest_put(request->task, request->argument, &termio);
}

static uint32_t with_low_half(uint32_t word, uint16_t half)
{
	return (word & ~(uint32_t)UINT16_MAX) | half;
}

static int read_termio(const struct request *request, struct abi_termios2 *settings)
{
	struct abi_termio termio;
	if (guest_get(request->task, request->argument, &termio))
		return -EFAULT;
	struct abi_termios *modes = &settings->modes;
	modes->input = with_low_half(modes->input, termio.input);
	modes->output = with_low_half(modes->output, termio.output);
	modes->control = with_low_half(modes->control, termio.control);
	modes->local = with_low_half(modes->local, termio.local);
	modes->discipline = termio.discipline;
	memcpy(modes->characters, termio.characters, sizeof(termio.characters));
	return 0;
}

static int read_termios(const struct request *request, struct abi_termios2 *settings)
{
	return guest_get(request->task, request->argument, &settings->modes);
}

static int read_termios2(const struct request *request, struct abi_termios2 *settings)
{
	return guest_get(request->task, request->argument, settings);
}

static int read_soft_carrier(const struct request *request, struct abi_termios2 *settings)
{
	int on;
	if (guest_get(request->task, request->argument, &on))
		return -EFAULT;
	settings->modes.control = (settings->modes.control & ~(uint32_t)CLOCAL) | (on ? CLOCAL : 0);
	return 0;
}

/* What a pseudo-terminal writes has been sent at once, so no request needs to wait for output to drain. */
static int configure(const struct request *request,
                     int (*read)(const struct request *, struct abi_termios2 *))
{
	struct abi_termios2 settings = request->discipline->settings;
	int error = tty_require_foreground(request->tty, request->task, SIGTTOU);
	if (!error)
		error = read(request, &settings);
	if (error)
		return error;
	if (request->number == TCSETSF || request->number == TCSETSF2 || request->number == TCSETAF)
		discipline_flush_input(request->discipline);
	discipline_configure(request->discipline, &settings);
	tty_wake(request->tty);
	return 0;
}

static int set_size(const struct request *request)
{
	struct abi_winsize size;
	if (guest_get(request->task, request->argument, &size))
		return -EFAULT;
	tty_set_size(request->tty, &size);
	return 0;
}

static int set_discipline(const struct request *request)
{
	int discipline;
	int error = require_foreground(request);
	if (!error)
		error = guest_get(request->task, request->argument, &discipline);
	if (error)
		return error;
	return discipline == N_TTY ? 0 : -EINVAL;
}

static int serve_settings(const struct request *request)
{
	const struct abi_termios2 *settings = &request->discipline->settings;
	switch (request->number) {
	case TCGETA:
		return get_termio(request);
	case TCGETS:
		return guest_put(request->task, request->argument, &settings->modes);
	case TCGETS2:
		return guest_put(request->task, request->argument, settings);
	case TCSETA ... TCSETAF:
		return configure(request, read_termio);
	case TCSETS ... TCSETSF:
		return configure(request, read_termios);
	case TCSETS2 ... TCSETSF2:
		return configure(request, read_termios2);
	case TIOCGSOFTCAR:
		return reply(request, (settings->modes.control & CLOCAL) != 0);
	case TIOCSSOFTCAR:
		return configure(request, read_soft_carrier);
	case TIOCGWINSZ:
		return guest_put(request->task, request->argument, &request->tty->size);
	case TIOCSWINSZ:
		return set_size(request);
	case TIOCGETD:
		return reply(request, N_TTY);
	case TIOCSETD:
		return set_discipline(request);
	default:
		return -ENOTTY;
	}
}

static int flush(const struct request *request)
{
	uint64_t queues = request->argument.raw;
	if (queues > TCIOFLUSH)
		return -EINVAL;
	if (request->opened->is_master) {
		if (queues != TCOFLUSH)
			discipline_flush_display(request->discipline);
		if (queues != TCIFLUSH)
			byte_queue_consume(&request->discipline->typed, request->discipline->typed.size);
		return 0;
	}
	if (queues != TCOFLUSH)
		discipline_flush_input(request->discipline);
	if (queues != TCIFLUSH)
		discipline_flush_output(request->discipline);
	return 0;
}

/* The settings are the slave's; the master keeps the usual keys. An end that tcflow stopped sends none. */
static void send_flow_character(const struct request *request, bool starts)
{
	struct discipline *discipline = request->discipline;
	const uint8_t *keys = discipline->settings.modes.characters;
	if (request->opened->is_master && !discipline->keyboard_stopped)
		discipline_type_key(discipline, starts ? CONTROL('Q') : CONTROL('S'));
	else if (!request->opened->is_master && discipline->flow != FLOW_STOPPED_BY_CALL)
		discipline_send_flow_character(discipline, keys[starts ? VSTART : VSTOP]);
}

static int control_flow(const struct request *request)
{
	struct discipline *discipline = request->discipline;
	uint64_t action = request->argument.raw;
	if (action > TCION)
		return -EINVAL;

	if (action == TCIOFF || action == TCION) {
		send_flow_character(request, action == TCION);
	} else if (request->opened->is_master) {
		discipline->keyboard_stopped = action == TCOOFF;
	} else if (action == TCOOFF) {
		discipline_set_flow(discipline, FLOW_STOPPED_BY_CALL);
	} else if (discipline->flow == FLOW_STOPPED_BY_CALL) {
		discipline_set_flow(discipline, FLOW_RUNNING);
	}
	return 0;
}

static int inject_key(const struct request *request)
{
	if (request->opened->is_master || (!tty_controls(request->tty, request->task->process) &&
	                                   !creds_capable(request->task->creds, CAP_SYS_ADMIN)))
		return -EPERM;
	uint8_t key;
	if (guest_get(request->task, request->argument, &key))
		return -EFAULT;
	discipline_type_key(request->discipline, key);
	return 0;
}

static int change_queues(const struct request *request, int (*change)(const struct request *))
{
	int error = require_foreground(request);
	if (!error)
		error = change(request);
	tty_wake(request->tty);
	return error;
}

static int serve_queues(const struct request *request)
{
	switch (request->number) {
	case FIONREAD:
		return reply(request, (int64_t)(request->opened->is_master
		                                        ? discipline_displayable(request->discipline)
		                                        : discipline_readable(request->discipline)));
	case TIOCOUTQ:
		return reply(request, 0);
	case TCSBRK: /* tcdrain, and a break, which a pseudo-terminal has no way to send */
	case TCSBRKP:
	case TIOCSBRK:
	case TIOCCBRK:
		return require_foreground(request);
	case TCFLSH:
		return change_queues(request, flush);
	case TCXONC:
		return change_queues(request, control_flow);
	case TIOCSTI:
		return change_queues(request, inject_key);
	default:
		return -ENOTTY;
	}
}

static int serve_session(const struct request *request)
{
	struct tty *tty = request->tty;
	bool may_ask = request->opened->is_master || tty_controls(tty, request->task->process);
	switch (request->number) {
	case TIOCSCTTY:
		return tty_claim(request->opened, request->task, (int)request->argument.raw == 1);
	case TIOCNOTTY:
		return request->opened->is_master ? -ENOTTY : tty_give_up(tty, request->task->process);
	case TIOCGPGRP:
		return may_ask ? reply(request, tty->foreground ? tty->foreground->id : 0) : -ENOTTY;
	case TIOCSPGRP:
		return tty_set_foreground(tty, request->task, request->argument);
	case TIOCGSID:
		return may_ask && tty->session ? reply(request, tty->session->id) : -ENOTTY;
	case TIOCEXCL:
	case TIOCNXCL:
		tty->exclusive = request->number == TIOCEXCL;
		return 0;
	case TIOCGEXCL:
		return reply(request, tty->exclusive);
	case TIOCGDEV:
		return reply(request, tty_device(tty));
	case TIOCVHANGUP:
		if (!creds_capable(request->task->creds, CAP_SYS_ADMIN))
			return -EPERM;
		tty_hang_up(tty);
		return 0;
	default:
		return -ENOTTY;
	}
}

static int read_switch(const struct request *request, bool *on)
{
	int value;
	if (guest_get(request->task, request->argument, &value))
		return -EFAULT;
	*on = value != 0;
	return 0;
}

static int set_packet_mode(const struct request *request)
{
	int error = read_switch(request, &request->discipline->packet_mode);
	if (!request->discipline->packet_mode)
		request->discipline->packet_status = TIOCPKT_DATA;
	return error;
}

static int send_signal(const struct request *request)
{
	int signal = (int)request->argument.raw;
	if (signal != SIGINT && signal != SIGQUIT && signal != SIGTSTP)
		return -EINVAL;
	tty_signal_foreground(request->tty, signal);
	return 0;
}

/* Can wait. */
static int open_peer(const struct request *request)
{
	int flags = (int)request->argument.raw;
	auto_file struct file *slave = NULL;
	int error = vfs_open_path(request->task, &request->tty->slave_path,
	                          flags & (O_ACCMODE | O_NOCTTY | O_NONBLOCK), &slave);
	return error ? error : fd_install(request->task, slave, flags & O_CLOEXEC);
}

static int serve_master(const struct request *request)
{
	if (!request->opened->is_master)
		return request->number == TIOCGPTPEER ? -EIO : -ENOTTY;
	switch (request->number) {
	case TIOCGPTN:
		return reply(request, minor(tty_device(request->tty)));
	case TIOCGPTLCK:
		return reply(request, request->tty->locked);
	case TIOCSPTLCK:
		return read_switch(request, &request->tty->locked);
	case TIOCGPKT:
		return reply(request, request->discipline->packet_mode);
	case TIOCPKT:
		return set_packet_mode(request);
	case TIOCSIG:
		return send_signal(request);
	case TIOCGPTPEER:
		return open_peer(request);
	default:
		return -ENOTTY;
	}
}

long tty_ioctl(struct file *file, struct task *task, unsigned number, struct uaddr argument)
{
	static int (*const groups[])(const struct request *) = {serve_settings, serve_queues, serve_session,
	                                                        serve_master};
	struct tty_file *opened = tty_file_of(file);
	if (tty_file_is_hung_up(opened))
		return number == TIOCSPGRP ? -ENOTTY : -EIO;

	const struct request request = {opened, opened->tty, &opened->tty->discipline,
	                                task,   number,      argument};
	int result = -ENOTTY;
	for (size_t i = 0; i < ARRAY_SIZE(groups) && result == -ENOTTY; i++)
		result = groups[i](&request);
	return result;
}
