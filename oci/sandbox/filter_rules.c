#include "oci/sandbox/filter.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <linux/netlink.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "sentry/identity/creds.h"

/* clang-format off */
#define ALLOW(call, why, ...) {SYS_##call, false, why, {__VA_ARGS__}}
#define ALSO(call, ...) ALLOW(call, "", __VA_ARGS__)
#define DECLINE(call, why) {SYS_##call, true, why, {ANY}}

/* The kernel acts only on the low half of each argument that is tested, so only that is compared. */
#define IS(argument, value) {argument, UINT32_MAX, (uint32_t)(value)}
#define ONLY(argument, bits) {argument, UINT32_MAX & ~(uint32_t)(bits), 0}
#define FUTEX_COMMAND(command) {1, (uint32_t)FUTEX_CMD_MASK, command}
#define NODE_TYPE(type) {2, S_IFMT, type}
#define ANY {0}

#define THREAD_FLAGS (CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM | \
	              CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID)
#define MAP_FLAGS (MAP_SHARED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE | MAP_STACK | \
	           MAP_POPULATE)

const struct filter_rule shared_rules[] = {
	ALLOW(brk, "the heap", ANY),
	ALLOW(mmap, "the heap, stacks and shared slots; never executable",
	      ONLY(2, PROT_READ | PROT_WRITE), ONLY(3, MAP_FLAGS)),
	ALLOW(mprotect, "stack guards; never executable", ONLY(2, PROT_READ | PROT_WRITE)),
	ALLOW(munmap, "giving memory back", ANY),
	ALLOW(clone, "worker threads; never a process or a namespace", IS(0, THREAD_FLAGS)),
	ALLOW(rseq, "libc, as a thread starts", ANY),
	ALLOW(rt_sigprocmask, "libc, as a thread starts", ANY),
	ALLOW(futex, "locks and wake-ups; waiting and waking only", FUTEX_COMMAND(FUTEX_WAIT)),
	ALSO(futex, FUTEX_COMMAND(FUTEX_WAKE)),
	ALSO(futex, FUTEX_COMMAND(FUTEX_WAIT_BITSET)),
	ALLOW(sched_setaffinity, "keeping a thread on its peer's core", ANY),
	ALLOW(restart_syscall, "resuming a wait after a pause", ANY),
	ALLOW(exit, "a thread's end", ANY),
	ALLOW(exit_group, "the process's end", ANY),
	ALLOW(clock_gettime, "clocks that the vDSO does not serve", ANY),
	ALLOW(getrandom, "hash keys, tickets and the guest's randomness", ANY),
	ALLOW(read, "descriptors that it holds", ANY),
	ALLOW(write, "the log, and descriptors that it holds", ANY),
	ALLOW(lseek, "offsets of streams and directories", ANY),
	ALLOW(fsync, "the guest's fsync", ANY),
	ALLOW(close, "descriptors that it is done with", ANY),
	ALLOW(sendmsg, "its channels, with descriptors", ONLY(2, MSG_DONTWAIT | MSG_NOSIGNAL)),
	ALLOW(recvmsg, "its channels, with descriptors",
	      ONLY(2, MSG_DONTWAIT | MSG_CMSG_CLOEXEC | MSG_PEEK | MSG_TRUNC)),
	DECLINE(clone3, "no filter can read its flags, and libc falls back on clone"),
	DECLINE(set_robust_list, "libc tries it as a thread starts"),
	DECLINE(rt_sigaction, "libc tries it as the first thread starts"),
	{0},
};

static const struct filter_rule sentry_rules[] = {
	ALLOW(process_vm_readv, "guest memory; only stubs share its PID namespace", ANY),
	ALLOW(process_vm_writev, "guest memory", ANY),
	ALLOW(kill, "ending a stub", ANY),
	ALLOW(tgkill, "interrupting a guest thread", ANY),
	ALLOW(wait4, "reaping stubs", ANY),
	ALLOW(ioctl, "approving a stub's orders; a stream's backlog, modes and size",
	      IS(1, SECCOMP_IOCTL_NOTIF_RECV)),
	ALSO(ioctl, IS(1, SECCOMP_IOCTL_NOTIF_SEND)),
	ALSO(ioctl, IS(1, SECCOMP_IOCTL_NOTIF_ADDFD)),
	ALSO(ioctl, IS(1, FIONREAD)),
	ALSO(ioctl, IS(1, TCGETS)),
	ALSO(ioctl, IS(1, TIOCGWINSZ)),
	ALLOW(fcntl, "a stream's flags, and locks on volumes", IS(1, F_GETFL)),
	ALSO(fcntl, IS(1, F_OFD_SETLK)),
	ALSO(fcntl, IS(1, F_OFD_GETLK)),
	ALLOW(flock, "locks on volumes", ANY),
	ALLOW(memfd_create, "shared memory and tmpfs files", ONLY(1, MFD_CLOEXEC | MFD_ALLOW_SEALING)),
	ALLOW(ftruncate, "the size of a file that it holds open", ANY),
	ALLOW(fallocate, "space and holes in a file that it holds open", ANY),
	ALLOW(fstat, "attributes of a file that it holds open", ANY),
	ALLOW(fdatasync, "the guest's fdatasync", ANY),
	ALLOW(pread64, "file data", ANY),
	ALLOW(pwrite64, "file data", ANY),
	ALLOW(preadv2, "reading a stream without blocking", ANY),
	ALLOW(pwritev2, "appending, and writing a stream without blocking", ANY),
	ALLOW(poll, "whether a stream is ready", ANY),
	ALLOW(epoll_ctl, "watching descriptors", ANY),
	ALLOW(epoll_wait, "sleeping until there is work", ANY),
	ALLOW(timerfd_settime, "the next deadline", ANY),
	ALLOW(accept4, "connections to the control socket", IS(3, SOCK_CLOEXEC | SOCK_NONBLOCK)),
	ALLOW(sched_setattr, "a worker's time slice", ANY),
	ALLOW(sched_yield, "handing the core to a guest", ANY),
	ALLOW(mremap, "growing large allocations", ONLY(3, MREMAP_MAYMOVE)),
	ALLOW(madvise, "giving memory back; MADV_DONTNEED only", IS(2, MADV_DONTNEED)),
	ALLOW(getcpu, "the current core, where the vDSO does not tell", ANY),
	{0},
};

static const struct filter_rule gofer_rules[] = {
	ALLOW(openat, "handles, and descriptors for the Sentry", ANY),
	ALLOW(statx, "attributes", ANY),
	ALLOW(fstatfs, "free space", ANY),
	ALLOW(syncfs, "the guest's syncfs and sync", ANY),
	ALLOW(getdents64, "listing a directory", ANY),
	ALLOW(readlinkat, "a link's target", ANY),
	ALLOW(mkdirat, "making a directory", ANY),
	ALLOW(mknodat, "making a file, a FIFO or a socket's name; never a device", NODE_TYPE(S_IFREG)),
	ALSO(mknodat, NODE_TYPE(S_IFIFO)),
	ALSO(mknodat, NODE_TYPE(S_IFSOCK)),
	ALLOW(symlinkat, "making a symbolic link", ANY),
	ALLOW(linkat, "making a hard link", ANY),
	ALLOW(unlinkat, "removing a name", ANY),
	ALLOW(renameat2, "moving a name; never a whiteout", ONLY(4, RENAME_NOREPLACE | RENAME_EXCHANGE)),
	ALLOW(fchmodat, "modes", ANY),
	ALLOW(fchownat, "owners", ANY),
	ALLOW(utimensat, "times", ANY),
	ALLOW(getxattr, "extended attributes", ANY),
	ALLOW(setxattr, "extended attributes", ANY),
	ALLOW(listxattr, "extended attributes", ANY),
	ALLOW(removexattr, "extended attributes", ANY),
	ALLOW(setfsuid, "making a file under the guest's user id", ANY),
	ALLOW(setfsgid, "making a file under the guest's group id", ANY),
	ALLOW(fcntl, "checking a descriptor of the Sentry's, and growing its table", IS(1, F_GETFL)),
	ALSO(fcntl, IS(1, F_GET_SEALS)),
	ALSO(fcntl, IS(1, F_DUPFD_CLOEXEC)),
	ALLOW(socketpair, "more channels to the Sentry; AF_UNIX only",
	      IS(0, AF_UNIX), IS(1, SOCK_SEQPACKET | SOCK_CLOEXEC)),
	ALLOW(inotify_init1, "noticing changes from outside", ANY),
	ALLOW(inotify_add_watch, "noticing changes from outside", ANY),
	ALLOW(inotify_rm_watch, "noticing changes from outside", ANY),
	DECLINE(mremap, "realloc copies instead"),
	DECLINE(madvise, "libc tries it as a thread ends"),
	{0},
};

static const struct filter_rule network_rules[] = {
	ALLOW(socket, "TCP, UDP and ICMP echo for the Sentry, and netlink to list interfaces",
	      IS(0, AF_INET), IS(2, 0)),
	ALSO(socket, IS(0, AF_INET6), IS(2, 0)),
	ALSO(socket, IS(0, AF_INET), IS(2, IPPROTO_ICMP)),
	ALSO(socket, IS(0, AF_INET6), IS(2, IPPROTO_ICMPV6)),
	ALSO(socket, IS(0, AF_NETLINK), IS(2, NETLINK_ROUTE)),
	ALLOW(bind, "the guest's bind", ANY),
	ALLOW(connect, "the guest's connect", ANY),
	ALLOW(listen, "the guest's listen", ANY),
	ALLOW(accept4, "connections to a guest's listener, under egress control",
	      IS(3, SOCK_CLOEXEC | SOCK_NONBLOCK)),
	ALLOW(shutdown, "the guest's half-close", ANY),
	ALLOW(setsockopt, "the options that it forwards", ANY),
	ALLOW(getsockopt, "checking a socket of the Sentry's", IS(1, SOL_SOCKET)),
	ALLOW(getsockname, "the address that the host chose", ANY),
	ALLOW(socketpair, "the relays of egress control; AF_UNIX only", IS(0, AF_UNIX)),
	ALLOW(epoll_create1, "the relays' events", ANY),
	ALLOW(epoll_ctl, "the relays' events", ANY),
	ALLOW(epoll_wait, "the relays' events", ANY),
	ALLOW(pause, "resting, when it only writes the audit log", ANY),
	{0},
};
/* clang-format on */

const struct filter network_filter = {"network Gofer", network_rules, CAPABILITY_BIT(CAP_NET_BIND_SERVICE)};

const struct filter sentry_filter = {"Sentry", sentry_rules, CAPABILITY_BIT(CAP_SYS_PTRACE)};

const struct filter gofer_filter = {
	"Gofer",
	gofer_rules,
	CAPABILITY_BIT(CAP_CHOWN) | CAPABILITY_BIT(CAP_DAC_OVERRIDE) | CAPABILITY_BIT(CAP_FOWNER) |
		CAPABILITY_BIT(CAP_FSETID) | CAPABILITY_BIT(CAP_SETUID) | CAPABILITY_BIT(CAP_SETGID),
};
