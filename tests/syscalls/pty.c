/* Pseudo-terminals: their names, their two ends, and what happens when one closes. */
#include <dirent.h>
#include <linux/magic.h>
#include <sys/epoll.h>
#include <sys/mount.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>

#include "tests/syscalls/terminal.h"

TEST(a_slave_has_a_name_while_its_master_is_open)
{
	become_user(TEST_UID, TEST_GID);
	struct terminal terminal = open_terminal();
	int number = ask(terminal.master, TIOCGPTN);
	CHECK_STR(ttyname(terminal.slave), format("/dev/pts/%d", number));

	struct stat status;
	OK(stat(terminal.name, &status));
	CHECK_EQ(status.st_mode, S_IFCHR | 0620);
	CHECK_EQ(status.st_uid, TEST_UID);
	CHECK_EQ(status.st_rdev, makedev(136, (unsigned)number));
	OK(chmod(terminal.name, 0600));
	OK(fstat(terminal.slave, &status));
	CHECK_EQ(status.st_mode, S_IFCHR | 0600);

	struct statfs filesystem;
	OK(fstatfs(terminal.slave, &filesystem));
	CHECK_EQ(filesystem.f_type, DEVPTS_SUPER_MAGIC);
	OK(close(terminal.master));
	FAILS(stat(terminal.name, &status), ENOENT);
	FAILS(open(format("/proc/self/fd/%d", terminal.slave), O_RDWR), EIO);
}

TEST(a_new_slave_is_locked)
{
	int master = OK(open("/dev/ptmx", O_RDWR));
	CHECK_EQ(ask(master, TIOCGPTLCK), 1);
	FAILS(open(ptsname(master), O_RDWR), EIO);
	FAILS(ioctl(master, TIOCGPTPEER, O_RDWR), EIO);
	OK(unlockpt(master));

	int slave = OK(ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC));
	CHECK_EQ(fcntl(slave, F_GETFD), FD_CLOEXEC);
	CHECK_STR(ttyname(slave), ptsname(master));
	FAILS(ioctl(slave, TIOCGPTN, &(int){0}), ENOTTY);
	FAILS(lseek(slave, 0, SEEK_SET), ESPIPE);
}

TEST(exclusive_mode)
{
	struct terminal terminal = open_terminal();
	OK(ioctl(terminal.slave, TIOCEXCL));
	CHECK_EQ(ask(terminal.slave, TIOCGEXCL), 1);
	FAILS(open(terminal.name, O_RDWR | O_NOCTTY), EBUSY);
	OK(ioctl(terminal.slave, TIOCNXCL));
	OK(open(terminal.name, O_RDWR | O_NOCTTY));
}

TEST(both_ends_share_settings_and_size)
{
	struct terminal terminal = open_terminal();
	CHANGE_MODES(terminal.master, modes.c_cc[VINTR] = 'x'; OK(cfsetspeed(&modes, B9600)));
	struct termios modes;
	OK(tcgetattr(terminal.slave, &modes));
	CHECK_EQ(modes.c_cc[VINTR], 'x');
	CHECK_EQ(cfgetospeed(&modes), B9600);

	struct winsize size = {24, 80, 640, 480}, seen;
	OK(ioctl(terminal.master, TIOCSWINSZ, &size));
	OK(ioctl(terminal.slave, TIOCGWINSZ, &seen));
	CHECK_MEM(&seen, &size, sizeof(size));
	FAILS(ioctl(terminal.slave, TCGETS, bad_address), EFAULT);
	FAILS(ioctl(terminal.slave, TCSETS, bad_address), EFAULT);
	FAILS(ioctl(terminal.slave, TIOCMGET, &(int){0}), ENOTTY);
}

TEST(older_and_newer_forms_of_termios)
{
	enum { CODE_FOR_ANY_SPEED = 0010000 };
	struct termios2 {
		tcflag_t input, output, control, local;
		cc_t discipline, characters[19];
		speed_t input_speed, output_speed;
	} wide;
	int slave = open_terminal().slave;
	OK(ioctl(slave, TCGETS2, &wide));
	CHECK_EQ(wide.output_speed, 38400);
	wide.control = CODE_FOR_ANY_SPEED | CS7 | PARENB;
	wide.output_speed = 12345;
	OK(ioctl(slave, TCSETS2, &wide));

	struct termio narrow;
	OK(ioctl(slave, TCGETA, &narrow));
	CHECK_EQ(narrow.c_cflag, CODE_FOR_ANY_SPEED | CS8 | CREAD);
	narrow.c_lflag = ECHO;
	OK(ioctl(slave, TCSETA, &narrow));
	OK(ioctl(slave, TCGETS2, &wide));
	CHECK_EQ(wide.local, ECHO);
	CHECK_EQ(wide.input_speed, 12345);
}

TEST(the_master_drains_a_closed_slave)
{
	struct terminal terminal = open_terminal();
	send_text(terminal.slave, "last words");
	OK(close(terminal.slave));
	CHECK_EQ(ready_events(terminal.master), POLLIN | POLLOUT | POLLHUP);
	EXPECT_TEXT(terminal.master, "last words");
	FAILS(read(terminal.master, &(char){0}, 1), EIO);

	OK(open(terminal.name, O_RDWR | O_NOCTTY));
	CHECK_EQ(ready_events(terminal.master), POLLOUT);
}

TEST(closing_the_master_hangs_the_slave_up)
{
	struct terminal terminal = open_terminal();
	send_text(terminal.master, "lost\n");
	OK(close(terminal.master));
	CHECK_EQ(ready_events(terminal.slave), POLLIN | POLLOUT | POLLERR | POLLHUP);
	CHECK_STR(read_once(terminal.slave), "");
	FAILS(write(terminal.slave, "x", 1), EIO);
	FAILS(tcdrain(terminal.slave), EIO);
}

TEST(closing_one_end_wakes_a_reader_of_the_other)
{
	for (int reader_has_master = 0; reader_has_master < 2; reader_has_master++) {
		struct terminal terminal = open_terminal();
		int kept = reader_has_master ? terminal.master : terminal.slave;
		int closed = reader_has_master ? terminal.slave : terminal.master;
		pid_t reader = SPAWN(OK(close(closed)); FAILS(read(kept, &(char){0}, 1), EIO));
		wait_until_asleep(reader);
		OK(close(closed));
		CHECK_EXITS(reader, 0);
	}
}

TEST(edge_triggered_epoll_sees_each_write)
{
	struct terminal terminal = open_terminal();
	int set = OK(epoll_create1(0));
	struct epoll_event event = {.events = EPOLLIN | EPOLLET};
	OK(epoll_ctl(set, EPOLL_CTL_ADD, terminal.master, &event));
	for (int i = 0; i < 2; i++) {
		CHECK_EQ(epoll_wait(set, &event, 1, 0), 0);
		send_text(terminal.slave, "x");
		CHECK_EQ(epoll_wait(set, &event, 1, -1), 1);
		EXPECT_TEXT(terminal.master, "x");
	}
}

static int packet_status(int master)
{
	CHECK(ready_events(master) & POLLPRI);
	unsigned char packet[8];
	CHECK_EQ(read(master, packet, sizeof(packet)), 1);
	return packet[0];
}

TEST(packet_mode)
{
	struct terminal terminal = open_terminal();
	OK(ioctl(terminal.master, TIOCPKT, &(int){1}));
	CHECK_EQ(ask(terminal.master, TIOCGPKT), 1);
	send_text(terminal.slave, "x");
	char packet[8];
	CHECK_EQ(read(terminal.master, packet, sizeof(packet)), 2);
	CHECK_MEM(packet, "\0x", 2);

	OK(tcflush(terminal.slave, TCIOFLUSH));
	CHECK_EQ(packet_status(terminal.master), TIOCPKT_FLUSHREAD | TIOCPKT_FLUSHWRITE);
	OK(tcflow(terminal.slave, TCOOFF));
	CHECK_EQ(packet_status(terminal.master), TIOCPKT_STOP);
	OK(tcflow(terminal.slave, TCOON));
	CHECK_EQ(packet_status(terminal.master), TIOCPKT_START);
	CHANGE_MODES(terminal.slave, modes.c_iflag &= ~(tcflag_t)IXON);
	CHECK_EQ(packet_status(terminal.master), TIOCPKT_NOSTOP);
}

PRIVILEGED_TEST(each_mount_numbers_its_own_terminals)
{
	OK(mkdir("pts", 0755));
	FAILS(mount("devpts", "pts", "devpts", 0, "colour=red"), EINVAL);
	OK(mount("devpts", "pts", "devpts", 0, "newinstance,ptmxmode=666,mode=640,gid=7,max=2"));
	int first = OK(open("pts/ptmx", O_RDWR));
	CHECK_EQ(ask(first, TIOCGPTN), 0);
	CHECK_EQ(ask(OK(open("pts/ptmx", O_RDWR)), TIOCGPTN), 1);
	FAILS(open("pts/ptmx", O_RDWR), ENOSPC);

	struct stat status;
	OK(stat("pts/1", &status));
	CHECK_EQ(status.st_mode, S_IFCHR | 0640);
	CHECK_EQ(status.st_gid, 7);
	OK(close(first));
	struct dirent **names;
	CHECK_EQ(scandir("pts", &names, NULL, alphasort), 4);
	CHECK_STR(names[2]->d_name, "1");
	CHECK_STR(names[3]->d_name, "ptmx");
	CHECK_EQ(ask(OK(open("pts/ptmx", O_RDWR)), TIOCGPTN), 0);
	OK(umount2("pts", MNT_DETACH));
}

TEST(a_write_to_a_terminal_raises_no_sigio_for_its_writer)
{
	struct terminal terminal = open_terminal();
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, SIGIO);
	OK(sigprocmask(SIG_BLOCK, &set, NULL));
	OK(fcntl(terminal.slave, F_SETOWN, getpid()));
	OK(fcntl(terminal.slave, F_SETFL, O_ASYNC));
	send_text(terminal.slave, "a");
	FAILS(sigtimedwait(&set, NULL, &(struct timespec){0}), EAGAIN);
	send_text(terminal.master, "line\n");
	CHECK_EQ(sigtimedwait(&set, NULL, &(struct timespec){.tv_sec = 10}), SIGIO);
}

static void do_nothing(int signal)
{
}

/* The erase key on an empty line, which takes no room. */
TEST(a_signal_ends_an_endless_write_of_editing_keys)
{
	enum { SIZE = 1 << 30 };
	struct terminal terminal = open_terminal();
	struct termios modes;
	OK(tcgetattr(terminal.slave, &modes));
	modes.c_cc[VERASE] = 1;
	OK(tcsetattr(terminal.slave, TCSANOW, &modes));
	static char keys[SIZE / 1024];
	static struct iovec parts[1024];
	memset(keys, 1, sizeof(keys));
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		parts[i] = (struct iovec){keys, sizeof(keys)};
	OK(sigaction(SIGALRM, &(struct sigaction){.sa_handler = do_nothing, .sa_flags = SA_RESTART}, NULL));
	ualarm(20000, 20000);
	/* Whether the timers get their turn can depend on which of the Sentry's threads serves the call. */
	for (int round = 0; round < 16; round++)
		CHECK_RANGE(writev(terminal.master, parts, ARRAY_SIZE(parts)), 1, SIZE - 1);
}
