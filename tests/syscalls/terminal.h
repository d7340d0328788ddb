/* What the tests of terminals share. */
#pragma once

#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "tests/syscalls/harness.h"

struct terminal {
	int master, slave;
	const char *name;
};

static inline struct terminal open_terminal(void)
{
	struct terminal terminal = {.master = OK(posix_openpt(O_RDWR | O_NOCTTY))};
	OK(unlockpt(terminal.master));
	terminal.name = format("%s", ptsname(terminal.master));
	terminal.slave = OK(open(terminal.name, O_RDWR | O_NOCTTY));
	return terminal;
}

/* Runs the statements on a copy of the settings, which is called `modes`, and applies it. */
#define CHANGE_MODES(fd, ...)                       \
	do {                                        \
		struct termios modes;               \
		OK(tcgetattr(fd, &modes));          \
		__VA_ARGS__;                        \
		OK(tcsetattr(fd, TCSANOW, &modes)); \
	} while (0)

static inline void send_text(int fd, const char *text)
{
	CHECK_EQ(write(fd, text, strlen(text)), strlen(text));
}

/* What one read gives. */
static inline const char *read_once(int fd)
{
	char text[TEST_PAGE + 1];
	ssize_t size = OK(read(fd, text, sizeof(text)));
	return format("%.*s", (int)size, text);
}

static inline const char *read_exactly(int fd, size_t size)
{
	char text[TEST_PAGE];
	CHECK(size <= sizeof(text));
	for (size_t done = 0; done < size;) {
		ssize_t count = OK(read(fd, text + done, size - done));
		CHECK(count > 0);
		done += (size_t)count;
	}
	return format("%.*s", (int)size, text);
}

#define EXPECT_TEXT(fd, text) CHECK_STR(read_exactly(fd, strlen(text)), text)

/* Linux digests what is written to a terminal in the background, but finishes before it reports no input. */
static inline int ready_events(int fd)
{
	struct pollfd watched = {.fd = fd, .events = POLLIN | POLLPRI | POLLOUT};
	OK(poll(&watched, 1, 0));
	return watched.revents;
}

static inline bool has_input(int fd)
{
	return ready_events(fd) & POLLIN;
}

static inline int ask(int fd, unsigned long request)
{
	int answer = -1;
	OK(ioctl(fd, request, &answer));
	return answer;
}
