#include "oci/do/screens.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "base/host.h"
#include "oci/report.h"

bool screens_have_keyboard(void)
{
	pid_t foreground = tcgetpgrp(STDIN_FILENO);
	return isatty(STDIN_FILENO) && (foreground <= 0 || foreground == getpgrp());
}

static bool is_passed_terminal(const struct process_spec *process, int fd)
{
	return !(process->terminal_streams & 1U << fd) && isatty(fd);
}

int screens_guard_input(const struct process_spec *process, bool is_wanted, struct process_streams *streams)
{
	if (!is_passed_terminal(process, STDIN_FILENO) || (is_wanted && screens_have_keyboard()))
		return 0;
	streams->standard[STDIN_FILENO] = open("/dev/null", O_RDONLY | O_CLOEXEC);
	return streams->standard[STDIN_FILENO] < 0 ? fail_host("cannot open /dev/null") : 0;
}

/* After `su` a terminal is another user's, and opens only as /dev/tty. Opening a master makes a new one. */
static int reopen_for_writing(int fd)
{
	static const char *const paths[STANDARD_STREAMS] = {
		[STDOUT_FILENO] = "/proc/self/fd/1", [STDERR_FILENO] = "/proc/self/fd/2"};
	unsigned number;
	if (!ioctl(fd, TIOCGPTN, &number))
		return -1;
	return open(tcgetsid(fd) > 0 ? "/dev/tty" : paths[fd], O_WRONLY | O_NOCTTY | O_CLOEXEC);
}

bool screens_guard_outputs(const struct process_spec *process, struct process_streams *streams)
{
	for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
		if (is_passed_terminal(process, fd) && (streams->standard[fd] = reopen_for_writing(fd)) < 0) {
			host_close(&streams->standard[STDOUT_FILENO]);
			return false;
		}
	}
	return true;
}
