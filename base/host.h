/* Small tools for calling the host: its errors in our convention, its descriptors, its clock and its entropy.
 */
#pragma once

#include "base/compiler.h"

#define NS_PER_US INT64_C(1000)
#define NS_PER_MS INT64_C(1000000)
#define NS_PER_SECOND INT64_C(1000000000)

/*
 * The negative errno of the call that just failed. Code on a fiber must use this and never `errno`:
 * the compiler keeps errno's address across a wait, after which the fiber may be on another thread.
 */
int host_errno(void);

/* A libc result, with -1 turned into the negative errno. */
static inline long host_result(long result)
{
	return result < 0 ? host_errno() : result;
}

/* Closes *fd if it is not negative, and leaves -1 in it. */
void host_close(int *fd);
#define auto_close __attribute__((cleanup(host_close)))

static inline int take_fd(int *fd)
{
	int taken = *fd;
	*fd = -1;
	return taken;
}

/* Retries short writes and EINTR. */
must_check int host_write_all(int fd, const void *bytes, size_t size);

/* Nanoseconds on one of the host's clocks; 0 for the CPU clock of a process that is gone. */
int64_t host_clock(int clock);

void host_random(void *out, size_t size);
