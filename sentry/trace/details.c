#include "sentry/trace/details.h"

#include "platform/platform.h"
#include "sentry/abi/syscall_numbers.h"

/* clang-format off */
#define NAMES(list) {.shape = NAMED(list)}
#define VALUE(what) {.shape = &what##_shape}
#define INPUTS(what, how) {.shape = &what##_shape, .extent = DETAIL_##how}
#define OUTPUTS(what, how) {.shape = &what##_shape, .extent = DETAIL_##how, .is_output = true}
#define INPUT(what) INPUTS(what, ONE)
#define OUTPUT(what) OUTPUTS(what, ONE)

static const struct detail details[SYSCALL_NUMBERS][SYSCALL_ARGS] = {
	[NR_open] = {[1] = NAMES(open)},
	[NR_openat] = {[2] = NAMES(open)},
	[NR_access] = {[1] = NAMES(access)},
	[NR_faccessat] = {[2] = NAMES(access)},
	[NR_faccessat2] = {[2] = NAMES(access), NAMES(at)},
	[NR_stat] = {[1] = OUTPUT(stat)},
	[NR_lstat] = {[1] = OUTPUT(stat)},
	[NR_fstat] = {[1] = OUTPUT(stat)},
	[NR_newfstatat] = {[2] = OUTPUT(stat), NAMES(at)},
	[NR_statx] = {[2] = NAMES(at), [4] = OUTPUT(statx)},
	[NR_mknod] = {[1] = VALUE(file_mode)},
	[NR_mknodat] = {[2] = VALUE(file_mode)},
	[NR_unlinkat] = {[2] = NAMES(unlink)},
	[NR_linkat] = {[4] = NAMES(at)},
	[NR_renameat2] = {[4] = NAMES(rename)},
	[NR_fchownat] = {[4] = NAMES(at)},
	[NR_utimensat] = {[2] = INPUTS(timespec, PAIR), NAMES(at)},
	[NR_execveat] = {[4] = NAMES(at)},

	[NR_lseek] = {[2] = NAMES(whence)},
	[NR_fcntl] = {[1] = NAMES(fcntl)},
	[NR_flock] = {[1] = NAMES(flock)},
	[NR_ioctl] = {[1] = NAMES(ioctl)},
	[NR_dup3] = {[2] = NAMES(descriptor_flag)},
	[NR_writev] = {[1] = INPUTS(io_segment, COUNTED_BY_NEXT)},
	[NR_pwritev] = {[1] = INPUTS(io_segment, COUNTED_BY_NEXT)},
	[NR_pwritev2] = {[1] = INPUTS(io_segment, COUNTED_BY_NEXT)},
	[NR_pipe] = {OUTPUTS(int, PAIR)},
	[NR_pipe2] = {OUTPUTS(int, PAIR), NAMES(descriptor_flag)},
	[NR_eventfd2] = {[1] = NAMES(descriptor_flag)},
	[NR_inotify_init1] = {NAMES(descriptor_flag)},

	[NR_poll] = {OUTPUTS(pollfd, COUNTED_BY_NEXT)},
	[NR_ppoll] = {OUTPUTS(pollfd, COUNTED_BY_NEXT), [2] = INPUT(timespec), INPUT(signal_set)},
	[NR_select] = {[4] = INPUT(timeval)},
	[NR_pselect6] = {[4] = INPUT(timespec)},
	[NR_epoll_create1] = {NAMES(descriptor_flag)},
	[NR_epoll_ctl] = {[1] = NAMES(epoll_control), [3] = INPUT(epoll_event)},
	[NR_epoll_wait] = {[1] = OUTPUTS(epoll_event, COUNTED_BY_RESULT)},
	[NR_epoll_pwait] = {[1] = OUTPUTS(epoll_event, COUNTED_BY_RESULT), [4] = INPUT(signal_set)},
	[NR_epoll_pwait2] = {[1] = OUTPUTS(epoll_event, COUNTED_BY_RESULT), [3] = INPUT(timespec), INPUT(signal_set)},

	[NR_mmap] = {[2] = NAMES(protection), NAMES(map)},
	[NR_mprotect] = {[2] = NAMES(protection)},
	[NR_mremap] = {[3] = NAMES(remap)},
	[NR_madvise] = {[2] = NAMES(advice)},

	[NR_clone] = {NAMES(clone)},
	[NR_clone3] = {INPUTS(clone_arguments, SIZED_BY_NEXT)},
	[NR_unshare] = {NAMES(clone)},
	[NR_wait4] = {[1] = OUTPUT(wait_status), NAMES(wait)},
	[NR_waitid] = {NAMES(id_type), [3] = NAMES(wait)},
	[NR_prctl] = {NAMES(prctl)},
	[NR_arch_prctl] = {NAMES(arch_prctl)},
	[NR_futex] = {[1] = NAMES(futex)},
	[NR_getrlimit] = {NAMES(resource), OUTPUT(rlimit)},
	[NR_setrlimit] = {NAMES(resource), INPUT(rlimit)},
	[NR_prlimit64] = {[1] = NAMES(resource), INPUT(rlimit), OUTPUT(rlimit)},
	[NR_uname] = {OUTPUT(utsname)},
	[NR_getrandom] = {[2] = NAMES(random)},

	[NR_rt_sigaction] = {[1] = INPUT(signal_action), OUTPUT(signal_action)},
	[NR_rt_sigprocmask] = {NAMES(signal_mask), INPUT(signal_set), OUTPUT(signal_set)},
	[NR_rt_sigpending] = {OUTPUT(signal_set)},
	[NR_rt_sigsuspend] = {INPUT(signal_set)},
	[NR_rt_sigtimedwait] = {INPUT(signal_set), [2] = INPUT(timespec)},
	[NR_signalfd4] = {[1] = INPUT(signal_set), [3] = NAMES(descriptor_flag)},

	[NR_nanosleep] = {INPUT(timespec)},
	[NR_clock_nanosleep] = {NAMES(clock), [2] = INPUT(timespec)},
	[NR_clock_gettime] = {NAMES(clock), OUTPUT(timespec)},
	[NR_clock_getres] = {NAMES(clock), OUTPUT(timespec)},
	[NR_gettimeofday] = {OUTPUT(timeval)},
	[NR_timer_create] = {NAMES(clock), [2] = OUTPUT(int)},
	[NR_timer_settime] = {[2] = INPUT(itimerspec), OUTPUT(itimerspec)},
	[NR_timerfd_create] = {NAMES(clock), NAMES(descriptor_flag)},
	[NR_timerfd_settime] = {[2] = INPUT(itimerspec), OUTPUT(itimerspec)},

	[NR_socket] = {NAMES(family), NAMES(socket_type)},
	[NR_socketpair] = {NAMES(family), NAMES(socket_type), [3] = OUTPUTS(int, PAIR)},
	[NR_bind] = {[1] = INPUTS(socket_address, SIZED_BY_NEXT)},
	[NR_connect] = {[1] = INPUTS(socket_address, SIZED_BY_NEXT)},
	[NR_accept4] = {[3] = NAMES(socket_type)},
	[NR_sendto] = {[3] = NAMES(message), INPUTS(socket_address, SIZED_BY_NEXT)},
	[NR_recvfrom] = {[3] = NAMES(message)},
	[NR_sendmsg] = {[2] = NAMES(message)},
	[NR_recvmsg] = {[2] = NAMES(message)},
	[NR_getsockopt] = {[1] = NAMES(socket_level)},
	[NR_setsockopt] = {[1] = NAMES(socket_level)},
	[NR_shutdown] = {[1] = NAMES(shutdown)},
};
/* clang-format on */

const struct detail *detail_find(uint32_t number, unsigned index)
{
	static const struct detail none;
	return number < SYSCALL_NUMBERS ? &details[number][index] : &none;
}
