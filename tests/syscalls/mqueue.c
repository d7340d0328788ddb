/* POSIX message queues and their filesystem. */
#include <dirent.h>
#include <mqueue.h>
#include <poll.h>
#include <sys/mount.h>

#include "tests/syscalls/harness.h"

static struct mq_attr small = {.mq_maxmsg = 3, .mq_msgsize = 8};

static const char *own_name(void)
{
	return format("/queue-%d", getpid());
}

static mqd_t open_unnamed(int flags)
{
	mqd_t queue = OK(mq_open(own_name(), O_RDWR | O_CREAT | O_EXCL | flags, 0600, &small));
	OK(mq_unlink(own_name()));
	return queue;
}

static const char *receive(mqd_t queue)
{
	char text[8];
	unsigned priority;
	int size = (int)OK(mq_receive(queue, text, sizeof(text), &priority));
	return format("%.*s %u", size, text, priority);
}

TEST(names_and_permissions)
{
	const char *name = own_name();
	FAILS(mq_open(name, O_RDONLY), ENOENT);
	FAILS(mq_open("/a/b", O_RDONLY | O_CREAT, 0600, NULL), EACCES);
	FAILS(mq_open(name, O_RDONLY | O_CREAT, 0600, &(struct mq_attr){.mq_msgsize = 8}), EINVAL);
	mqd_t queue = OK(mq_open(name, O_RDONLY | O_CREAT, 0666, NULL));
	CHECK_EQ(fcntl(queue, F_GETFD), FD_CLOEXEC);
	FAILS(mq_send(queue, "x", 1, 0), EBADF);
	FAILS(mq_open(name, O_RDONLY | O_CREAT | O_EXCL, 0600, NULL), EEXIST);
	CHECK_EXITS(SPAWN(become_user(TEST_UID, TEST_GID); OK(mq_open(name, O_RDONLY));
	                  FAILS(mq_open(name, O_WRONLY), EACCES); FAILS(mq_unlink(name), EACCES)),
	            0);
	OK(mq_unlink(name));
	FAILS(mq_unlink(name), ENOENT);
}

TEST(messages_come_by_priority_then_age)
{
	mqd_t queue = open_unnamed(O_NONBLOCK);
	FAILS(mq_send(queue, "too long.", 9, 0), EMSGSIZE);
	OK(mq_send(queue, "old", 3, 1));
	OK(mq_send(queue, "new", 3, 1));
	OK(mq_send(queue, "urgent", 6, 7));
	FAILS(mq_send(queue, "x", 1, 0), EAGAIN);
	struct pollfd readiness = {.fd = queue, .events = POLLIN | POLLOUT};
	OK(poll(&readiness, 1, 0));
	CHECK_EQ(readiness.revents, POLLIN);

	char text[80] = {0};
	OK(read(queue, text, sizeof(text) - 1));
	CHECK_CONTAINS(text, "QSIZE:12 ");
	FAILS(mq_receive(queue, text, 7, NULL), EMSGSIZE);
	CHECK_STR(receive(queue), "urgent 7");
	CHECK_STR(receive(queue), "old 1");
	CHECK_STR(receive(queue), "new 1");
	OK(mq_setattr(queue, &(struct mq_attr){0}, NULL));
	FAILS(mq_timedreceive(queue, text, 8, NULL, &(struct timespec){.tv_sec = 1}), ETIMEDOUT);
}

TEST(a_waiting_receiver_goes_before_a_notification)
{
	mqd_t queue = open_unnamed(0);
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, SIGUSR1);
	OK(sigprocmask(SIG_BLOCK, &set, NULL));
	struct sigevent event = {
		.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1, .sigev_value.sival_int = 42};
	OK(mq_notify(queue, &event));
	pid_t receiver = SPAWN(FAILS(mq_notify(queue, &event), EBUSY); CHECK_STR(receive(queue), "a 0"));
	wait_until_asleep(receiver);
	OK(mq_send(queue, "a", 1, 0));
	CHECK_EXITS(receiver, 0);
	FAILS(sigtimedwait(&set, NULL, &(struct timespec){0}), EAGAIN);

	OK(mq_send(queue, "b", 1, 0));
	siginfo_t info;
	OK(sigwaitinfo(&set, &info));
	CHECK(info.si_code == SI_MESGQ && info.si_pid == getpid() && info.si_value.sival_int == 42);
	OK(mq_notify(queue, &event));
}

TEST(a_close_ends_only_that_process_s_notification)
{
	mqd_t queue = open_unnamed(0);
	struct sigevent event = {.sigev_notify = SIGEV_NONE};
	OK(mq_notify(queue, &event));
	CHECK_EXITS(SPAWN(OK(close(dup(queue)))), 0);
	FAILS(mq_notify(queue, &event), EBUSY);
	OK(close(dup(queue)));
	OK(mq_notify(queue, &event));
}

static void forward_message(union sigval queues)
{
	const mqd_t *from_and_to = queues.sival_ptr;
	const char *text = receive(from_and_to[0]);
	OK(mq_send(from_and_to[1], text, strlen(text), 0));
}

TEST(a_notification_starts_a_thread)
{
	mqd_t queues[] = {open_unnamed(0), open_unnamed(0)};
	struct sigevent event = {.sigev_notify = SIGEV_THREAD,
	                         .sigev_notify_function = forward_message,
	                         .sigev_value.sival_ptr = queues};
	OK(mq_notify(queues[0], &event));
	OK(mq_send(queues[0], "a", 1, 5));
	CHECK_STR(receive(queues[1]), "a 5 0");
}

static bool is_listed(const char *name)
{
	DIR *folder = opendir("queues");
	CHECK(folder);
	const struct dirent *entry;
	while ((entry = readdir(folder)) && strcmp(entry->d_name, name) != 0)
		continue;
	OK(closedir(folder));
	return entry != NULL;
}

PRIVILEGED_TEST(a_mount_shows_the_same_queues)
{
	OK(mkdir("queues", 0755));
	OK(mount("mqueue", "queues", "mqueue", 0, NULL));
	const char *path = format("queues%s", own_name());
	FAILS(access(path, F_OK), ENOENT);
	OK(mq_send(OK(mq_open(own_name(), O_WRONLY | O_CREAT, 0600, &small)), "abc", 3, 0));
	CHECK(is_listed(own_name() + 1));
	CHECK_CONTAINS(read_file(path), "QSIZE:3 ");
	OK(mq_unlink(own_name()));
	FAILS(access(path, F_OK), ENOENT);

	OK(close(OK(creat(path, 0600))));
	OK(mq_open(own_name(), O_RDONLY));
	OK(unlink(path));
	CHECK(!is_listed(own_name() + 1));
	FAILS(mq_open(own_name(), O_RDONLY), ENOENT);
	OK(umount2("queues", MNT_DETACH));
}
