/* The guest's vDSO. It calls the host's, whose own symbols and notes the guest is not shown. */
#include <asm/unistd.h>

#include "platform/systrap/layout.h"

typedef long vdso_function(long first, long second);

vdso_function __vdso_clock_gettime, __vdso_clock_getres, __vdso_gettimeofday, __vdso_time;

static inline long forward(int function, long number, long first, long second)
{
	const struct published *published = (const struct published *)(STUB_BASE + STUB_PUBLISHED_OFFSET);
	vdso_function *host = (vdso_function *)published->host_vdso[function];
	if (host)
		return host(first, second);
	__asm__ volatile("syscall" : "+a"(number) : "D"(first), "S"(second) : "rcx", "r11", "memory");
	return number;
}

long __vdso_clock_gettime(long clock, long time)
{
	return forward(VDSO_CLOCK_GETTIME, __NR_clock_gettime, clock, time);
}

long __vdso_clock_getres(long clock, long resolution)
{
	return forward(VDSO_CLOCK_GETRES, __NR_clock_getres, clock, resolution);
}

long __vdso_gettimeofday(long time, long zone)
{
	return forward(VDSO_GETTIMEOFDAY, __NR_gettimeofday, time, zone);
}

long __vdso_time(long time, long unused)
{
	return forward(VDSO_TIME, __NR_time, time, unused);
}
