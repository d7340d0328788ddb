/* Futexes: waiting and waking, requeueing, PI locks and robust lists. */
#include <linux/futex.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/time.h>

#include "tests/syscalls/harness.h"

static long futex(uint32_t *word, int operation, uint32_t value, const void *timeout, uint32_t *second,
                  uint32_t extra)
{
	return syscall(SYS_futex, word, operation, value, timeout, second, extra);
}

static long futex_pair(uint32_t *word, int operation, uint32_t value, long count, uint32_t *second,
                       uint32_t extra)
{
	return syscall(SYS_futex, word, operation, value, count, second, extra);
}

static long wake(uint32_t *word, int count)
{
	return futex(word, FUTEX_WAKE, (uint32_t)count, NULL, NULL, 0);
}

static void *shared_page(void)
{
	return OK(mmap(NULL, TEST_PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
}

/* A child that exits once it is woken. */
static pid_t start_waiter(uint32_t *word, uint32_t bitset)
{
	pid_t child = SPAWN(OK(futex(word, FUTEX_WAIT_BITSET, *word, NULL, NULL, bitset)));
	wait_until_asleep(child);
	return child;
}

TEST(bad_arguments)
{
	uint32_t words[2] = {0};
	FAILS(futex(words, FUTEX_WAIT_PRIVATE, 1, NULL, NULL, 0), EAGAIN);
	FAILS(syscall(SYS_futex, (char *)words + 1, FUTEX_WAKE, 1), EINVAL);
	FAILS(futex(bad_address, FUTEX_WAIT_PRIVATE, 0, NULL, NULL, 0), EFAULT);
	FAILS(wake(bad_address, 1), EFAULT);
	CHECK_EQ(futex(bad_address, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0), 0);
	FAILS(futex(words, FUTEX_WAIT, 0, &(struct timespec){.tv_nsec = -1}, NULL, 0), EINVAL);
	FAILS(futex(words, FUTEX_WAIT_BITSET, 0, NULL, NULL, 0), EINVAL);
	FAILS(futex(words, FUTEX_WAKE | FUTEX_CLOCK_REALTIME, 1, NULL, NULL, 0), ENOSYS);
	FAILS(futex(words, FUTEX_FD, 0, NULL, NULL, 0), ENOSYS);
}

TEST(timeouts)
{
	uint32_t word = 0;
	struct timespec time = {.tv_nsec = 1000000};
	FAILS(futex(&word, FUTEX_WAIT_PRIVATE, 0, &time, NULL, 0), ETIMEDOUT);
	OK(clock_gettime(CLOCK_REALTIME, &time));
	FAILS(futex(&word, FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME, 0, &time, NULL, ~0U), ETIMEDOUT);
}

static void do_nothing(int signal)
{
}

TEST(a_handler_ends_a_timed_wait_despite_sa_restart)
{
	uint32_t word = 0;
	OK(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = do_nothing, .sa_flags = SA_RESTART}, NULL));
	pid_t child =
		SPAWN(FAILS(futex(&word, FUTEX_WAIT, 0, &(struct timespec){.tv_sec = 100}, NULL, 0), EINTR));
	wait_until_asleep(child);
	OK(kill(child, SIGUSR1));
	CHECK_EXITS(child, 0);
}

TEST(wakes_in_order_and_by_bitset)
{
	uint32_t *word = shared_page();
	pid_t first = start_waiter(word, 1);
	pid_t second = start_waiter(word, 1);
	pid_t third = start_waiter(word, 2);
	CHECK_EQ(futex(word, FUTEX_WAKE_PRIVATE, 9, NULL, NULL, 0), 0);
	CHECK_EQ(futex(word, FUTEX_WAKE_BITSET, 9, NULL, NULL, 2), 1);
	CHECK_EXITS(third, 0);
	CHECK_EQ(wake(word, 1), 1);
	CHECK_EXITS(first, 0);
	CHECK_EQ(wake(word, 9), 1);
	CHECK_EXITS(second, 0);
}

FILE_TEST(two_mappings_of_a_file_name_one_word)
{
	write_file("words", "12345678");
	uint32_t *one = OK(mmap(NULL, TEST_PAGE, PROT_READ, MAP_SHARED, OK(open("words", O_RDONLY)), 0));
	uint32_t *other = OK(mmap(NULL, TEST_PAGE, PROT_READ, MAP_SHARED, OK(open("words", O_RDWR)), 0));
	pid_t child = start_waiter(one + 1, ~0U);
	CHECK_EQ(wake(other, 1), 0);
	CHECK_EQ(wake(other + 1, 1), 1);
	CHECK_EXITS(child, 0);
}

FILE_TEST(a_wake_in_a_file_counts_each_sleeper_once)
{
	write_file("word", "1234");
	uint32_t *word = OK(mmap(NULL, TEST_PAGE, PROT_READ, MAP_SHARED, OK(open("word", O_RDONLY)), 0));
	for (int round = 0; round < 10; round++) {
		pid_t children[] = {start_waiter(word, ~0U), start_waiter(word, ~0U),
		                    start_waiter(word, ~0U)};
		CHECK_EQ(wake(word, 1), 1);
		CHECK_EQ(wake(word, 9), 2);
		CHECK_EQ(wake(word, 9), 0);
		for (size_t i = 0; i < 3; i++)
			CHECK_EXITS(children[i], 0);
	}
}

TEST(requeue)
{
	uint32_t *words = shared_page();
	for (int i = 0; i < 4; i++)
		start_waiter(words, ~0U);
	FAILS(futex_pair(words, FUTEX_CMP_REQUEUE, 1, 2, words + 1, 7), EAGAIN);
	FAILS(futex_pair(words, FUTEX_CMP_REQUEUE, 1, -1, words + 1, 0), EINVAL);
	CHECK_EQ(futex_pair(words, FUTEX_CMP_REQUEUE, 1, 2, words + 1, 0), 3);
	CHECK_EQ(wake(words, 9), 1);
	CHECK_EQ(wake(words + 1, 9), 2);
}

TEST(wake_op)
{
	uint32_t *words = shared_page();
	words[1] = 5;
	start_waiter(words, ~0U);
	start_waiter(words + 1, ~0U);
	CHECK_EQ(futex_pair(words, FUTEX_WAKE_OP, 1, 1, words + 1,
	                    FUTEX_OP(FUTEX_OP_ADD, -7, FUTEX_OP_CMP_LT, 0)),
	         1);
	CHECK_EQ((int32_t)words[1], -2);
	CHECK_EQ(futex_pair(words, FUTEX_WAKE_OP, 1, 1, words + 1,
	                    FUTEX_OP(FUTEX_OP_SET, 3, FUTEX_OP_CMP_LT, 0)),
	         1);
	CHECK_EQ(words[1], 3);
}

TEST(waitv_tells_which_word)
{
	uint32_t *words = shared_page();
	struct futex_waitv vector[] = {{.uaddr = (uintptr_t)words, .flags = FUTEX_32},
	                               {.uaddr = (uintptr_t)(words + 1), .flags = FUTEX_32}};
	pid_t child = SPAWN(CHECK_EQ(syscall(SYS_futex_waitv, vector, 2, 0, NULL, 0), 1));
	wait_until_asleep(child);
	CHECK_EQ(wake(words + 1, 1), 1);
	CHECK_EXITS(child, 0);
	CHECK_EQ(wake(words, 1), 0);
	vector[1].val = 1;
	FAILS(syscall(SYS_futex_waitv, vector, 2, 0, NULL, 0), EAGAIN);
	vector[1].flags = 0;
	FAILS(syscall(SYS_futex_waitv, vector, 2, 0, NULL, 0), EINVAL);
}

static long on_lock(uint32_t *word, int operation)
{
	return futex(word, operation, 0, NULL, NULL, 0);
}

TEST(a_pi_lock_is_handed_over)
{
	uint32_t *lock = shared_page();
	OK(on_lock(lock, FUTEX_LOCK_PI));
	CHECK_EQ(*lock, gettid());
	FAILS(on_lock(lock, FUTEX_LOCK_PI), EDEADLK);
	CHECK_EXITS(SPAWN(FAILS(on_lock(lock, FUTEX_TRYLOCK_PI), EAGAIN);
	                  FAILS(on_lock(lock, FUTEX_UNLOCK_PI), EPERM)),
	            0);

	pid_t child = SPAWN(OK(on_lock(lock, FUTEX_LOCK_PI)));
	wait_until_asleep(child);
	FAILS(wake(lock, 1), EINVAL);
	OK(on_lock(lock, FUTEX_UNLOCK_PI));
	CHECK_EQ(*lock & FUTEX_TID_MASK, child);
	CHECK_EXITS(child, 0);
	FAILS(on_lock(lock, FUTEX_LOCK_PI), ESRCH);
}

TEST(requeue_to_a_pi_lock)
{
	uint32_t *words = shared_page();
	pid_t child = SPAWN(OK(futex(words, FUTEX_WAIT_REQUEUE_PI, 0, NULL, words + 1, 0));
	                    CHECK_EQ(words[1] & FUTEX_TID_MASK, gettid()));
	wait_until_asleep(child);
	FAILS(futex_pair(words, FUTEX_CMP_REQUEUE_PI, 1, 0, words + 2, 0), EINVAL);
	CHECK_EQ(futex_pair(words, FUTEX_CMP_REQUEUE_PI, 1, 0, words + 1, 0), 1);
	CHECK_EXITS(child, 0);
}

static pthread_mutex_t *shared_mutex(int protocol)
{
	pthread_mutexattr_t attributes;
	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
	pthread_mutexattr_setprotocol(&attributes, protocol);
	pthread_mutex_t *mutex = shared_page();
	CHECK_EQ(pthread_mutex_init(mutex, &attributes), 0);
	return mutex;
}

static void check_waiter_learns_of_death(pthread_mutex_t *mutex)
{
	pid_t owner = SPAWN(CHECK_EQ(pthread_mutex_lock(mutex), 0); pause());
	wait_until_asleep(owner);
	pid_t waiter = SPAWN(CHECK_EQ(pthread_mutex_lock(mutex), EOWNERDEAD));
	wait_until_asleep(waiter);
	OK(kill(owner, SIGKILL));
	CHECK_EXITS(waiter, 0);
	CHECK_EQ(pthread_mutex_lock(mutex), EOWNERDEAD);
}

TEST(a_robust_mutex_survives_its_owner)
{
	check_waiter_learns_of_death(shared_mutex(PTHREAD_PRIO_NONE));
	check_waiter_learns_of_death(shared_mutex(PTHREAD_PRIO_INHERIT));
}

static int announce_and_sleep(void *pipe_end)
{
	OK(write(*(int *)pipe_end, "", 1));
	return pause();
}

static void check_death_in_vfork_frees(pthread_mutex_t *mutex)
{
	static _Alignas(16) char stack[1 << 16];
	int ends[2];
	OK(pipe(ends));
	pid_t owner = SPAWN({
		CHECK_EQ(pthread_mutex_lock(mutex), 0);
		clone(announce_and_sleep, stack + sizeof(stack), CLONE_VM | CLONE_VFORK | SIGCHLD, &ends[1]);
	});
	CHECK_EQ(read(ends[0], &(char){0}, 1), 1);
	pid_t waiter = SPAWN(CHECK_EQ(pthread_mutex_lock(mutex), EOWNERDEAD));
	wait_until_asleep(waiter);
	OK(kill(owner, SIGKILL));
	CHECK_KILLED(owner, SIGKILL);
	CHECK_EXITS(waiter, 0);
}

TEST(a_robust_mutex_survives_an_owner_that_is_killed_in_vfork)
{
	check_death_in_vfork_frees(shared_mutex(PTHREAD_PRIO_NONE));
	check_death_in_vfork_frees(shared_mutex(PTHREAD_PRIO_INHERIT));
}

enum { CONTENDERS = 4, ROUNDS = 300 };

static int contended_count;

static void *contend(void *mutex)
{
	for (int i = 0; i < ROUNDS; i++) {
		CHECK_EQ(pthread_mutex_lock(mutex), 0);
		int seen = contended_count;
		sched_yield();
		contended_count = seen + 1;
		CHECK_EQ(pthread_mutex_unlock(mutex), 0);
	}
	return NULL;
}

TEST(a_contended_pi_mutex_excludes)
{
	pthread_mutex_t *mutex = shared_mutex(PTHREAD_PRIO_INHERIT);
	pthread_t threads[CONTENDERS];
	for (int i = 0; i < CONTENDERS; i++)
		CHECK_EQ(pthread_create(&threads[i], NULL, contend, mutex), 0);
	for (int i = 0; i < CONTENDERS; i++)
		CHECK_EQ(pthread_join(threads[i], NULL), 0);
	CHECK_EQ(contended_count, CONTENDERS * ROUNDS);
}

static void do_nothing_at(int signal)
{
}

TEST(a_handler_ends_a_wait_with_any_timeout)
{
	OK(sigaction(SIGALRM, &(struct sigaction){.sa_handler = do_nothing_at, .sa_flags = SA_RESTART},
	             NULL));
	OK(setitimer(ITIMER_REAL, &(struct itimerval){{0, 10000}, {0, 10000}}, NULL));
	uint32_t word = 0;
	const struct timespec far = {.tv_sec = INT64_MAX};
	FAILS(futex(&word, FUTEX_WAIT, 0, &far, NULL, 0), EINTR);
	FAILS(futex(&word, FUTEX_WAIT_BITSET, 0, &far, NULL, FUTEX_BITSET_MATCH_ANY), EINTR);
}
