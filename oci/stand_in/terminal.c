#include "oci/stand_in/terminal.h"

#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/host.h"
#include "oci/host/files.h"
#include "oci/host/sockets.h"
#include "oci/report.h"
#include "oci/stand_in/streams.h"

void terminal_make_raw(struct raw_terminal *terminal)
{
	if (tcgetattr(STDIN_FILENO, &terminal->before) < 0)
		return;
	struct termios raw = terminal->before;
	cfmakeraw(&raw);
	if (!isatty(STDOUT_FILENO))
		raw.c_oflag = terminal->before.c_oflag; /* the rest of a pipeline writes there too */
	terminal->changed = !tcsetattr(STDIN_FILENO, TCSANOW, &raw);
}

void terminal_restore(struct raw_terminal *terminal)
{
	if (terminal->changed)
		tcsetattr(STDIN_FILENO, TCSANOW, &terminal->before);
	terminal->changed = false;
}

int terminal_hand_over(const char *socket_path, const struct process_spec *process)
{
	auto_close int master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
	if (master < 0 || unlockpt(master) < 0)
		return fail_host("cannot make a terminal");
	auto_close int slave = ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
	struct winsize size = {.ws_row = process->rows, .ws_col = process->columns};
	struct termios modes;
	if (slave < 0 || tcgetattr(slave, &modes) < 0)
		return fail_host("cannot open a terminal");
	cfmakeraw(&modes);
	if (tcsetattr(slave, TCSANOW, &modes) < 0 || ioctl(slave, TIOCSWINSZ, &size) < 0)
		return fail_host("cannot set up a terminal");

	auto_close int receiver = socket_connect(socket_path, SOCK_STREAM);
	int error = receiver < 0 ? receiver : socket_send_descriptor(receiver, master, "/dev/ptmx");
	return error ? fail(error, "cannot send a terminal to %s", socket_path) : take_fd(&slave);
}

int terminal_adopt(int slave)
{
	if (dup2(slave, STDIN_FILENO) < 0 || dup2(slave, STDOUT_FILENO) < 0 || ioctl(slave, TIOCSCTTY, 0) < 0)
		return fail_host("cannot use the terminal");
	return 0;
}

void terminal_get_size(uint16_t *rows, uint16_t *columns)
{
	for (int fd = 0; fd < STANDARD_STREAMS; fd++) {
		struct winsize size;
		if (ioctl(fd, TIOCGWINSZ, &size) < 0)
			continue;
		*rows = size.ws_row;
		*columns = size.ws_col;
		return;
	}
}

int relay_open(struct relay *relay, const struct process_spec *process, struct process_streams *streams)
{
	relay->keyboard_open = true;
	relay->keyboard_is_terminal = isatty(STDIN_FILENO);
	for (int fd = 0; fd < STANDARD_STREAMS; fd++) {
		if (process->terminal_streams & 1U << fd) {
			relay->screen = relay->screen ?: fd; /* output if possible, then error, then input */
			continue;
		}
		if (streams->standard[fd] < 0)
			streams->standard[fd] = stream_copy_for_sentry(fd);
		if (streams->standard[fd] < 0)
			return streams->standard[fd];
	}
	if (!process->terminal_streams)
		return 0;
	return socket_pair_open(SOCK_STREAM | SOCK_NONBLOCK, &relay->socket, &streams->console);
}

void relay_watch(const struct relay *relay, struct pollfd watches[RELAY_WATCHES])
{
	bool pending = relay->start < relay->end;
	bool listening = relay->socket >= 0 && relay->keyboard_open && !pending;
	watches[0] = (struct pollfd){.fd = listening ? STDIN_FILENO : -1, .events = POLLIN};
	watches[1] = (struct pollfd){.fd = relay->may_show ? relay->socket : -1,
	                             .events = pending ? POLLIN | POLLOUT : POLLIN};
}

static void read_keyboard(struct relay *relay, short events)
{
	long count = host_result(read(STDIN_FILENO, relay->typed, sizeof(relay->typed)));
	/* An end of file that was typed before the terminal became raw. */
	if (count == 0 && relay->keyboard_is_terminal && !(events & (POLLHUP | POLLERR)))
		relay->typed[count++] = CEOF;
	relay->start = 0;
	relay->end = (size_t)MAX(count, 0);
	if (count > 0 || count == -EAGAIN || count == -EINTR)
		return;
	relay->keyboard_open = false;
	if (relay->keyboard_is_terminal)
		shutdown(relay->socket, SHUT_WR); /* it has hung up, and so will the guest's */
}

/* Returns what read did. A screen that has gone takes nothing more, and the guest must not wait for it. */
static long show(struct relay *relay)
{
	char bytes[4096];
	long count = host_result(read(relay->socket, bytes, sizeof(bytes)));
	if (count <= 0)
		return count;
	long shown = (long)MIN((uint64_t)count, relay->shown_max - MIN(relay->received, relay->shown_max));
	relay->received += (uint64_t)count;
	for (long done = 0; done < shown;) {
		long written = host_result(write(relay->screen, bytes + done, (size_t)(shown - done)));
		if (written == -ENOSPC || written == -EDQUOT)
			return relay->failure = fail((int)written, "cannot write the terminal's output");
		if (written == -EAGAIN)
			poll(&(struct pollfd){.fd = relay->screen, .events = POLLOUT}, 1, -1);
		else if (written < 0)
			return written;
		done += MAX(written, 0);
	}
	return count;
}

void relay_serve(struct relay *relay, const struct pollfd watches[RELAY_WATCHES])
{
	if (watches[0].revents)
		read_keyboard(relay, watches[0].revents);
	if (relay->socket >= 0 && relay->start < relay->end) {
		ssize_t sent = send(relay->socket, relay->typed + relay->start, relay->end - relay->start,
		                    MSG_NOSIGNAL);
		relay->start += (size_t)MAX(sent, 0);
	}
	if (watches[1].revents & ~POLLOUT) {
		long count = show(relay);
		if (count <= 0 && count != -EAGAIN)
			host_close(&relay->socket);
	}
}

void relay_close(struct relay *relay)
{
	if (relay->socket >= 0 && !shutdown(relay->socket, SHUT_RD))
		while (show(relay) > 0)
			continue;
	host_close(&relay->socket);
}
