/* Controlling terminals, foreground groups and the signals of terminals. Each case leads a session. */
#include "tests/syscalls/terminal.h"

static struct terminal open_controlling_terminal(void)
{
	struct terminal terminal = open_terminal();
	OK(ioctl(terminal.slave, TIOCSCTTY, 0));
	return terminal;
}

static void block_signal(int signal)
{
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, signal);
	OK(sigprocmask(SIG_BLOCK, &set, NULL));
}

/* Takes the lowest pending signal, and waits for one if need be. */
static int next_signal(void)
{
	sigset_t blocked;
	OK(sigprocmask(SIG_BLOCK, NULL, &blocked));
	return OK(sigwaitinfo(&blocked, NULL));
}

static bool is_pending(int signal)
{
	sigset_t pending;
	OK(sigpending(&pending));
	return sigismember(&pending, signal);
}

/* A child in a new group of the background, which is in that group before either side goes on. */
#define SPAWN_JOB(...)                                                \
	({                                                            \
		pid_t job_id = SPAWN(OK(setpgid(0, 0)); __VA_ARGS__); \
		OK(setpgid(job_id, job_id));                          \
		job_id;                                               \
	})

static int stop_signal_of(pid_t job)
{
	int status;
	CHECK_EQ(waitpid(job, &status, WUNTRACED), job);
	CHECK(WIFSTOPPED(status));
	return WSTOPSIG(status);
}

static void resume_in_foreground(int slave, pid_t job)
{
	OK(tcsetpgrp(slave, job));
	OK(kill(job, SIGCONT));
}

TEST(opening_a_slave_can_make_it_controlling)
{
	struct terminal terminal = open_terminal();
	FAILS(open("/dev/tty", O_RDWR), ENXIO);
	FAILS(tcgetpgrp(terminal.slave), ENOTTY);
	CHECK_EQ(tcgetpgrp(terminal.master), 0);

	CHECK_EXITS(SPAWN(OK(open(terminal.name, O_RDWR)); FAILS(open("/dev/tty", O_RDWR), ENXIO)), 0);
	OK(open(terminal.name, O_WRONLY));
	FAILS(open("/dev/tty", O_RDWR), ENXIO);

	OK(open(terminal.name, O_RDWR));
	CHECK_EQ(tcgetpgrp(terminal.slave), getpid());
	CHECK_EQ(ask(terminal.master, TIOCGSID), getpid());
	send_text(OK(open("/dev/tty", O_RDWR)), "mine");
	EXPECT_TEXT(terminal.master, "mine");
}

TEST(sigio_goes_to_the_foreground_unless_an_owner_is_named)
{
	struct terminal terminal = open_controlling_terminal();
	block_signal(SIGIO);
	OK(fcntl(terminal.slave, F_SETFL, O_ASYNC));
	struct f_owner_ex owner;
	OK(fcntl(terminal.slave, F_GETOWN_EX, &owner));
	CHECK_EQ(owner.type, F_OWNER_PGRP);
	send_text(terminal.master, "line\n");
	CHECK_EQ(next_signal(), SIGIO);

	OK(ioctl(terminal.master, FIOASYNC, &(int){1}));
	CHECK_EQ(fcntl(terminal.master, F_GETOWN), getpid());
}

TEST(a_terminal_has_one_session)
{
	struct terminal terminal = open_controlling_terminal();
	OK(ioctl(terminal.slave, TIOCSCTTY, 0));
	FAILS(ioctl(open_terminal().slave, TIOCSCTTY, 0), EPERM);
	CHECK_EXITS(SPAWN({
			    FAILS(ioctl(terminal.slave, TIOCSCTTY, 0), EPERM);
			    OK(setsid());
			    FAILS(open("/dev/tty", O_RDWR), ENXIO);
			    FAILS(ioctl(terminal.slave, TIOCSCTTY, 1), EPERM);
			    FAILS(tcsetpgrp(terminal.slave, getpid()), ENOTTY);
		    }),
	            0);
}

PRIVILEGED_TEST(an_administrator_can_steal_a_terminal)
{
	struct terminal terminal = open_controlling_terminal();
	CHECK_EXITS(SPAWN(OK(setsid()); OK(ioctl(terminal.slave, TIOCSCTTY, 1))), 0);
	FAILS(open("/dev/tty", O_RDWR), ENXIO);
}

TEST(giving_up_a_terminal)
{
	struct terminal terminal = open_controlling_terminal();
	block_signal(SIGHUP);
	CHECK_EXITS(SPAWN(OK(ioctl(terminal.slave, TIOCNOTTY)); FAILS(open("/dev/tty", O_RDWR), ENXIO)), 0);
	CHECK(!is_pending(SIGHUP));
	OK(ioctl(terminal.slave, TIOCNOTTY));
	CHECK(is_pending(SIGHUP));
	FAILS(ioctl(terminal.slave, TIOCNOTTY), ENOTTY);
}

TEST(choosing_the_foreground)
{
	struct terminal terminal = open_controlling_terminal();
	pid_t stranger = SPAWN(OK(setsid()); pause());
	wait_until_asleep(stranger);
	FAILS(tcsetpgrp(terminal.slave, stranger), EPERM);
	FAILS(tcsetpgrp(terminal.slave, -1), EINVAL);
	FAILS(tcsetpgrp(terminal.slave, INT32_MAX), ESRCH);

	pid_t job = SPAWN_JOB(pause());
	OK(tcsetpgrp(terminal.slave, job));
	OK(kill(job, SIGKILL));
	CHECK_KILLED(job, SIGKILL);
	CHECK_EQ(tcgetpgrp(terminal.slave), job);
}

/* The child does nothing before it gets SIGUSR1, which comes once it has been named. */
static void hand_terminal_to(struct terminal terminal, pid_t child)
{
	OK(tcsetpgrp(terminal.slave, child));
	snapshot_point();
	CHECK_EQ(tcgetpgrp(terminal.slave), child);
	FAILS(kill(-child, 0), ESRCH);
	OK(kill(child, SIGUSR1));
}

TEST(a_job_can_be_named_before_its_group_is_made)
{
	struct terminal terminal = open_controlling_terminal();
	block_signal(SIGUSR1);
	send_text(terminal.master, "line\n");
	pid_t job = SPAWN(next_signal(); OK(setpgid(0, 0)); EXPECT_TEXT(terminal.slave, "line\n"));
	hand_terminal_to(terminal, job);
	CHECK_EXITS(job, 0);
}

TEST(a_named_job_that_starts_a_session_leaves_the_terminal_behind)
{
	struct terminal terminal = open_controlling_terminal();
	block_signal(SIGUSR1);
	pid_t job = SPAWN(next_signal(); OK(setsid()); snapshot_point();
	                  FAILS(tcgetpgrp(terminal.slave), ENOTTY));
	hand_terminal_to(terminal, job);
	CHECK_EXITS(job, 0);
	CHECK_EQ(tcgetpgrp(terminal.slave), job);
}

/* As a shell does, so that each job must be reached in turn and the shell never is. */
TEST(keys_signal_each_foreground_job)
{
	struct terminal terminal = open_controlling_terminal();
	block_signal(SIGTTOU);
	for (int i = 0; i < 2; i++) {
		pid_t job = SPAWN_JOB(pause());
		OK(tcsetpgrp(terminal.slave, job));
		send_text(terminal.master, "\032");
		CHECK_EQ(stop_signal_of(job), SIGTSTP);
		EXPECT_TEXT(terminal.master, "^Z");
		OK(kill(job, SIGCONT));
		send_text(terminal.master, "\003");
		CHECK_KILLED(job, SIGINT);
		EXPECT_TEXT(terminal.master, "^C");
		OK(tcsetpgrp(terminal.slave, getpgrp()));
	}
	block_signal(SIGQUIT);
	send_text(terminal.master, "\034");
	CHECK_EQ(next_signal(), SIGQUIT);
	OK(ioctl(terminal.master, TIOCSIG, SIGQUIT));
	CHECK_EQ(next_signal(), SIGQUIT);
	FAILS(ioctl(terminal.master, TIOCSIG, SIGKILL), EINVAL);
}

TEST(a_background_reader_is_stopped)
{
	struct terminal terminal = open_controlling_terminal();
	CHECK_EXITS(SPAWN_JOB(signal(SIGTTIN, SIG_IGN); FAILS(read(terminal.slave, &(char){0}, 1), EIO)), 0);
	CHECK_EXITS(SPAWN_JOB(block_signal(SIGTTIN); FAILS(read(terminal.slave, &(char){0}, 1), EIO)), 0);

	pid_t job = SPAWN_JOB(CHECK_STR(read_once(terminal.slave), "go\n"));
	CHECK_EQ(stop_signal_of(job), SIGTTIN);
	resume_in_foreground(terminal.slave, job);
	send_text(terminal.master, "go\n");
	CHECK_EXITS(job, 0);
}

TEST(a_background_writer_is_stopped_only_by_tostop)
{
	struct terminal terminal = open_controlling_terminal();
	CHECK_EXITS(SPAWN_JOB(send_text(terminal.slave, "a")), 0);
	CHANGE_MODES(terminal.slave, modes.c_lflag |= TOSTOP);
	CHECK_EXITS(SPAWN_JOB(block_signal(SIGTTOU); send_text(terminal.slave, "b")), 0);

	pid_t job = SPAWN_JOB(send_text(terminal.slave, "c"));
	CHECK_EQ(stop_signal_of(job), SIGTTOU);
	resume_in_foreground(terminal.slave, job);
	CHECK_EXITS(job, 0);
	EXPECT_TEXT(terminal.master, "abc");
}

TEST(the_background_cannot_change_the_terminal)
{
	struct terminal terminal = open_controlling_terminal();
	CHECK_EQ(stop_signal_of(SPAWN_JOB(CHANGE_MODES(terminal.slave, cfmakeraw(&modes)))), SIGTTOU);
	CHECK_EQ(stop_signal_of(SPAWN_JOB(tcflush(terminal.slave, TCIFLUSH))), SIGTTOU);
	CHECK_EQ(stop_signal_of(SPAWN_JOB(tcdrain(terminal.slave))), SIGTTOU);
	CHECK_EQ(stop_signal_of(SPAWN_JOB(tcsetpgrp(terminal.slave, getpid()))), SIGTTOU);
}

/* A leader's parent is in another session, so its group is orphaned, and no shell would ever resume it. */
TEST(an_orphaned_group_is_refused_and_not_stopped)
{
	struct terminal terminal = open_controlling_terminal();
	OK(tcsetpgrp(terminal.slave, SPAWN_JOB(pause())));
	FAILS(read(terminal.slave, &(char){0}, 1), EIO);
	FAILS(tcdrain(terminal.slave), EIO);
	FAILS(tcsetpgrp(terminal.slave, getpgrp()), ENOTTY);
}

TEST(a_new_size_signals_the_foreground)
{
	struct terminal terminal = open_controlling_terminal();
	block_signal(SIGWINCH);
	struct winsize size = {.ws_row = 50, .ws_col = 132};
	OK(ioctl(terminal.master, TIOCSWINSZ, &size));
	CHECK_EQ(next_signal(), SIGWINCH);
	OK(ioctl(terminal.master, TIOCSWINSZ, &size));
	CHECK(!is_pending(SIGWINCH));
}

TEST(closing_the_master_signals_the_leader)
{
	struct terminal terminal = open_controlling_terminal();
	block_signal(SIGHUP);
	block_signal(SIGCONT);
	OK(close(terminal.master));
	CHECK_EQ(next_signal(), SIGHUP);
	CHECK_EQ(next_signal(), SIGCONT);
	FAILS(open("/dev/tty", O_RDWR), ENXIO);
}

static void lead_session_with_job(struct terminal terminal, int report)
{
	OK(close(terminal.master));
	OK(setsid());
	OK(ioctl(terminal.slave, TIOCSCTTY, 0));
	pid_t job = SPAWN_JOB(CHECK_EQ(next_signal(), SIGHUP); send_text(report, "job"));
	OK(tcsetpgrp(terminal.slave, job));
	send_text(report, "ready");
}

static void check_job_is_hung_up(bool master_closes_first)
{
	int report[2];
	OK(pipe(report));
	block_signal(SIGHUP);
	struct terminal terminal = open_terminal();
	pid_t leader = SPAWN({
		lead_session_with_job(terminal, report[1]);
		if (master_closes_first)
			CHECK_EQ(next_signal(), SIGHUP);
	});
	EXPECT_TEXT(report[0], "ready");
	if (master_closes_first)
		OK(close(terminal.master));
	CHECK_EXITS(leader, 0);
	EXPECT_TEXT(report[0], "job");
}

TEST(the_leaders_exit_hangs_up_the_foreground)
{
	check_job_is_hung_up(false);
	check_job_is_hung_up(true);
}

TEST(a_terminal_outlives_its_session)
{
	struct terminal terminal = open_terminal();
	CHECK_EXITS(SPAWN(OK(setsid()); OK(ioctl(terminal.slave, TIOCSCTTY, 0))), 0);
	FAILS(ioctl(terminal.master, TIOCGSID, &(int){0}), ENOTTY);
	OK(ioctl(terminal.slave, TIOCSCTTY, 0));
	FAILS(vhangup(), EPERM);
}

PRIVILEGED_TEST(a_forced_hang_up_spoils_only_the_open_slaves)
{
	struct terminal terminal = open_controlling_terminal();
	block_signal(SIGHUP);
	OK(ioctl(terminal.slave, TIOCVHANGUP));
	CHECK_EQ(next_signal(), SIGHUP);
	FAILS(write(terminal.slave, "old", 3), EIO);
	send_text(OK(open(terminal.name, O_RDWR)), "new");
	EXPECT_TEXT(terminal.master, "new");
}
