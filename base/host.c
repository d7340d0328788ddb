#include "base/host.h"

#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

__attribute__((noinline)) int host_errno(void)
{
	return errno > 0 ? -errno : -EIO;
}

void host_close(int *fd)
{
	if (*fd >= 0)
		close(take_fd(fd));
	*fd = -1;
}

int host_write_all(int fd, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		long count = host_result(write(fd, (const char *)bytes + done, size - done));
		if (count >= 0)
			done += (size_t)count;
		else if (count != -EINTR)
			return (int)count;
	}
	return 0;
}

int64_t host_clock(int clock)
{
	struct timespec now;
	if (clock_gettime(clock, &now) < 0)
		return 0;
	return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

void host_random(void *out, size_t size)
{
	for (size_t done = 0; done < size;) {
		/* Since glibc 2.41, its wrapper maps memory in a way that our filters forbid. */
		long count = host_result(syscall(SYS_getrandom, (char *)out + done, size - done, 0));
		INVARIANT(count > 0 || count == -EINTR);
		if (count > 0)
			done += (size_t)count;
	}
}
