/* Takes a C library through threads, a child, a pipe and a signal, and prints what came of each. */
#include "primes.h"

#include <assert.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile sig_atomic_t caught;

static void catch_signal(int number)
{
	caught = number;
}

static void *replace_with_count(void *limit)
{
	*(long *)limit = count_primes_below(*(long *)limit);
	return NULL;
}

static void use_threads(void)
{
	long numbers[] = {1000, 1000000};
	pthread_t threads[2];
	for (int i = 0; i < 2; i++)
		assert(pthread_create(&threads[i], NULL, replace_with_count, &numbers[i]) == 0);
	for (int i = 0; i < 2; i++)
		assert(pthread_join(threads[i], NULL) == 0);
	printf("primes: %ld %ld\n", numbers[0], numbers[1]);
}

static void use_a_child(void)
{
	int ends[2];
	assert(pipe(ends) == 0);
	if (fork() == 0) {
		dup2(ends[1], STDOUT_FILENO);
		execlp("sh", "sh", "-c", "printf hello; exit 9", NULL);
		_exit(1);
	}
	char text[16] = "";
	int status = 0;
	assert(wait(&status) > 0 && read(ends[0], text, sizeof(text) - 1) > 0);
	printf("child: %s %d\n", text, WEXITSTATUS(status));
}

int main(void)
{
	use_threads();
	use_a_child();
	signal(SIGUSR1, catch_signal);
	raise(SIGUSR1);
	printf("signal: %d\n", caught);
	return 0;
}
