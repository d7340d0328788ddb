#!/bin/sh
# AddressSanitizer and Valgrind find the faults in a program.
set -eu
cat >faults.c <<'END'
#include <pthread.h>
#include <stdlib.h>
int shared;
void *race(void *result) { shared++; return result; }
int main(int argc, char **argv)
{
	char *volatile block = malloc(77);
	pthread_t thread;
	if (*argv[1] == 'l')
		return !!(block = NULL);
	free(block);
	if (*argv[1] == 'u')
		return block[1];
	pthread_create(&thread, NULL, race, NULL);
	shared++;
	return pthread_join(thread, NULL);
}
END
gcc -w -o address -fsanitize=address faults.c
gcc -w -o plain faults.c
./address use 2>&1 | grep -o 'SUMMARY: AddressSanitizer: heap-use-after-free'
./address leak 2>&1 | grep SUMMARY
valgrind -q ./plain use 2>&1 | grep -o 'Invalid read of size 1'
valgrind -q --tool=helgrind ./plain race 2>&1 | grep -o -m 1 'Possible data race'
