#include "oci/sandbox/filter.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/futex.h>
#include <linux/netlink.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "platform/page_map.h"
#include "platform/systrap/notary.h"

#ifndef MADV_GUARD_INSTALL /* Linux 6.13 */
#define MADV_GUARD_INSTALL 102
#define MADV_GUARD_REMOVE 103
#endif

/* clang-format off */
#define ALLOW(call, why, ...) {SYS_##call, #call, false, why, {__VA_ARGS__}}
#define DECLINE_IF(call, why, ...) {SYS_##call, #call, true, why, {__VA_ARGS__}}
#define DECLINE(call, why) DECLINE_IF(call, why, ANY)
#define KEEP(capability, why) {capability, #capability, why}

/* The manual shows values as they are spelled here, so none may hide behind a name of our own. */
#define VALUES(...) (const uint32_t[]){__VA_ARGS__}, ARRAY_SIZE(((const uint32_t[]){__VA_ARGS__}))
#define IS(argument, name, ...) {argument, false, VALUES(__VA_ARGS__), #name " is " #__VA_ARGS__}
#define ONLY(argument, name, ...) {argument, true, VALUES(__VA_ARGS__), #name " within " #__VA_ARGS__}
#define ANY {0}

const struct filter_rule shared_rules[] = {
	ALLOW(brk, "the heap", ANY),
	ALLOW(mmap, "the heap and stacks; never executable", ONLY(2, prot, PROT_READ, PROT_WRITE),
	      ONLY(3, flags, MAP_PRIVATE, MAP_ANONYMOUS, MAP_NORESERVE, MAP_STACK)),
	ALLOW(mprotect, "stack guards; never executable", ONLY(2, prot, PROT_READ, PROT_WRITE)),
	ALLOW(munmap, "giving memory back", ANY),
	ALLOW(clone, "threads; never a process or a namespace",
	      IS(0, flags, CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM |
	                   CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID)),
	ALLOW(rseq, "libc, as a thread starts", ANY),
	ALLOW(rt_sigprocmask, "libc, as a thread starts", ANY),
	ALLOW(futex, "libc's locks and conditions",
	      IS(1, op, FUTEX_WAIT_PRIVATE, FUTEX_WAKE_PRIVATE, FUTEX_WAIT_BITSET_PRIVATE,
	                FUTEX_WAIT_BITSET_PRIVATE | FUTEX_CLOCK_REALTIME)),
	ALLOW(restart_syscall, "resuming a wait after a pause", ANY),
	ALLOW(exit, "a thread's end", ANY),
	ALLOW(exit_group, "the process's end", ANY),
	ALLOW(clock_gettime, "clocks that the vDSO does not serve", ANY),
	ALLOW(getrandom, "hash keys, tickets and the guest's randomness", ONLY(2, flags, GRND_NONBLOCK)),
	ALLOW(read, "descriptors that it holds", ANY),
	ALLOW(write, "the log, and descriptors that it holds", ANY),
	ALLOW(close, "descriptors that it is done with", ANY),
	ALLOW(sendmsg, "its channels and sockets; never MSG_FASTOPEN, which would connect",
	      ONLY(2, flags, MSG_DONTWAIT, MSG_NOSIGNAL)),
	ALLOW(recvmsg, "its channels and sockets",
	      ONLY(2, flags, MSG_DONTWAIT, MSG_CMSG_CLOEXEC, MSG_PEEK, MSG_TRUNC)),
	DECLINE(clone3, "no filter can read its flags, and libc falls back on clone"),
	DECLINE(set_robust_list, "libc tries it as a thread starts"),
	DECLINE(rt_sigaction, "libc tries it as the first thread starts"),
	{0},
};

static const struct filter_rule sentry_rules[] = {
	ALLOW(mmap, "slots, which it shares with stubs, and the page of a futex on a volume",
	      ONLY(2, prot, PROT_READ, PROT_WRITE), IS(3, flags, MAP_SHARED)),
	ALLOW(futex, "slots and bells", IS(1, op, FUTEX_WAIT, FUTEX_WAKE)),
	ALLOW(futex, "waking other containers' waiters on a volume's file", IS(1, op, FUTEX_WAKE_BITSET)),
	ALLOW(futex_waitv, "waiting on a volume's file, in a way that a guest's signal can end", IS(1, count, 2)),
	ALLOW(process_vm_readv, "guest memory; only stubs share its PID namespace", ANY),
	ALLOW(process_vm_writev, "guest memory", ANY),
	ALLOW(kill, "ending a stub", IS(1, signal, SIGKILL)),
	ALLOW(tgkill, "finding a guest thread's process, and interrupting the thread", IS(2, signal, 0, SIGUSR1)),
	ALLOW(wait4, "reaping stubs", ONLY(2, options, WNOHANG, __WALL)),
	ALLOW(ioctl, "approving a stub's orders",
	      IS(1, request, SECCOMP_IOCTL_NOTIF_RECV, SECCOMP_IOCTL_NOTIF_SEND, SECCOMP_IOCTL_NOTIF_ADDFD,
	         SECCOMP_IOCTL_NOTIF_SET_FLAGS)),
	ALLOW(ioctl, "reading a stream's backlog, modes and size", IS(1, request, FIONREAD, TCGETS, TIOCGWINSZ)),
	ALLOW(ioctl, "finding the pages that a guest has written, for a snapshot", IS(1, request, PAGE_MAP_SCAN)),
	ALLOW(fcntl, "a stream's flags, and locks on volumes", IS(1, command, F_GETFL, F_OFD_SETLK, F_OFD_GETLK)),
	ALLOW(fcntl, "the size of a FIFO on a volume, or of a pipe that is a standard stream", IS(1, command, F_GETPIPE_SZ, F_SETPIPE_SZ)),
	ALLOW(pipe2, "a pipe to copy such a FIFO into", IS(1, flags, O_CLOEXEC | O_NONBLOCK)),
	ALLOW(tee, "saving what such a FIFO holds, without taking it out", IS(3, flags, SPLICE_F_NONBLOCK)),
	ALLOW(fcntl, "sealing a memfd, since only the host knows who has it mapped", IS(1, command, F_ADD_SEALS),
	      IS(2, seals, F_SEAL_WRITE)),
	ALLOW(flock, "locks on volumes", IS(1, operation, LOCK_SH | LOCK_NB, LOCK_EX | LOCK_NB, LOCK_UN | LOCK_NB)),
	ALLOW(memfd_create, "shared memory and tmpfs files", ONLY(1, flags, MFD_CLOEXEC, MFD_ALLOW_SEALING)),
	ALLOW(ftruncate, "the size of a file that it holds open", ANY),
	ALLOW(fallocate, "the guest's fallocate, and holes in tmpfs files",
	      ONLY(1, mode, FALLOC_FL_KEEP_SIZE, FALLOC_FL_PUNCH_HOLE, FALLOC_FL_ZERO_RANGE,
	                    FALLOC_FL_COLLAPSE_RANGE, FALLOC_FL_INSERT_RANGE, FALLOC_FL_UNSHARE_RANGE)),
	ALLOW(fstat, "attributes of a file that it holds open", ANY),
	ALLOW(lseek, "offsets of streams, and holes in files", ANY),
	ALLOW(fsync, "the guest's fsync", ANY),
	ALLOW(fdatasync, "the guest's fdatasync", ANY),
	ALLOW(pread64, "file data", ANY),
	ALLOW(pwrite64, "file data", ANY),
	ALLOW(preadv2, "reading a stream without blocking", ONLY(5, flags, RWF_NOWAIT)),
	ALLOW(pwritev2, "appending, and writing a stream without blocking", ONLY(5, flags, RWF_NOWAIT, RWF_APPEND)),
	ALLOW(poll, "whether a stream is ready", ANY),
	ALLOW(epoll_ctl, "watching descriptors", ANY),
	ALLOW(epoll_wait, "sleeping until there is work", ANY),
	ALLOW(timerfd_settime, "the next deadline", IS(1, flags, TFD_TIMER_ABSTIME)),
	ALLOW(accept4, "connections to the control socket and to the guest's listeners",
	      IS(3, flags, SOCK_CLOEXEC | SOCK_NONBLOCK)),
	ALLOW(sched_setaffinity, "placing workers and stubs on cores; only they share its PID namespace", ANY),
	ALLOW(sched_setattr, "a worker's time slice", IS(0, pid, 0)),
	ALLOW(sched_yield, "handing the core to a guest", ANY),
	ALLOW(mremap, "growing large allocations", ONLY(3, flags, MREMAP_MAYMOVE)),
	ALLOW(madvise, "giving memory back", IS(2, advice, MADV_DONTNEED)),
	ALLOW(getcpu, "the current core, where the vDSO does not tell", ANY),
	DECLINE_IF(madvise, "libc tries it for a stack's guard, and if it is tuned to want huge pages",
	           IS(2, advice, MADV_GUARD_INSTALL, MADV_GUARD_REMOVE, MADV_HUGEPAGE)),
	{0},
};

static const struct filter_rule gofer_rules[] = {
	ALLOW(openat, "handles, and descriptors for the Sentry",
	      ONLY(2, flags, O_ACCMODE, O_PATH, O_NOFOLLOW, O_DIRECTORY, O_CREAT, O_EXCL, O_TMPFILE, O_CLOEXEC,
	                     O_NONBLOCK, O_NOATIME)),
	ALLOW(statx, "attributes", IS(2, flags, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT)),
	ALLOW(fstatfs, "free space, and the type of a filesystem", ANY),
	ALLOW(fsync, "the guest's fsync of a directory", ANY),
	ALLOW(syncfs, "the guest's syncfs and sync", ANY),
	ALLOW(getdents64, "listing a directory", ANY),
	ALLOW(lseek, "resuming a listing", IS(2, whence, SEEK_SET)),
	ALLOW(readlinkat, "a link's target", ANY),
	ALLOW(mkdirat, "making a directory", ANY),
	ALLOW(mknodat, "making a file or a socket's name; never a device",
	      ONLY(2, mode, S_IFREG, S_IFSOCK, ALLPERMS)),
	ALLOW(mknodat, "making a FIFO", ONLY(2, mode, S_IFIFO, ALLPERMS)),
	ALLOW(symlinkat, "making a symbolic link", ANY),
	ALLOW(linkat, "making a hard link to a handle's file", IS(4, flags, AT_SYMLINK_FOLLOW)),
	ALLOW(unlinkat, "removing a name", ANY),
	ALLOW(renameat2, "moving a name; never a whiteout", ONLY(4, flags, RENAME_NOREPLACE, RENAME_EXCHANGE)),
	ALLOW(fchmodat, "modes", ANY),
	ALLOW(fchownat, "the owner of a handle's file", IS(4, flags, AT_EMPTY_PATH)),
	ALLOW(utimensat, "the times of a handle's file", IS(3, flags, AT_EMPTY_PATH)),
	ALLOW(getxattr, "extended attributes", ANY),
	ALLOW(setxattr, "extended attributes", ANY),
	ALLOW(listxattr, "extended attributes", ANY),
	ALLOW(removexattr, "extended attributes", ANY),
	ALLOW(setfsuid, "making a file under the guest's user id", ANY),
	ALLOW(setfsgid, "making a file under the guest's group id", ANY),
	ALLOW(prctl, "staying undumpable after a change of ids", IS(0, option, PR_SET_DUMPABLE), IS(1, value, 0)),
	ALLOW(prctl, "still ending with the stand-in after one", IS(0, option, PR_SET_PDEATHSIG),
	      IS(1, signal, SIGKILL)),
	ALLOW(fcntl, "checking a descriptor of the Sentry's, and copying one of its own",
	      IS(1, command, F_GETFL, F_GET_SEALS, F_DUPFD_CLOEXEC)),
	ALLOW(socketpair, "more channels to the Sentry, and the answer to a FIFO's open", IS(0, family, AF_UNIX),
	      IS(1, type, SOCK_SEQPACKET | SOCK_CLOEXEC)),
	ALLOW(sched_setaffinity, "keeping a channel's thread on its worker's core", IS(0, pid, 0)),
	ALLOW(fcntl, "making a FIFO that it waited for non-blocking", IS(1, command, F_SETFL), IS(2, flags, O_NONBLOCK)),
	ALLOW(socket, "Unix sockets on volumes, which it keeps to itself", IS(0, family, AF_UNIX),
	      IS(1, type, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC,
	                  SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC)),
	ALLOW(bind, "the guest's bind on a volume", ANY),
	ALLOW(connect, "the guest's connect on a volume", ANY),
	ALLOW(listen, "the guest's listen on a volume", ANY),
	ALLOW(accept4, "connections from outside the sandbox", IS(3, flags, SOCK_CLOEXEC | SOCK_NONBLOCK)),
	ALLOW(shutdown, "the guest's shutdown of such a socket", ANY),
	ALLOW(getsockopt, "who its peer is", IS(1, level, SOL_SOCKET), IS(2, name, SO_PEERCRED)),
	ALLOW(setresuid, "showing that peer the guest's user id", IS(0, real, UINT32_MAX), IS(2, saved, UINT32_MAX)),
	ALLOW(setresgid, "showing that peer the guest's group id", IS(0, real, UINT32_MAX), IS(2, saved, UINT32_MAX)),
	ALLOW(epoll_create1, "letting the Sentry see when such a socket is ready", ANY),
	ALLOW(epoll_ctl, "putting that socket in the epoll instance", IS(1, operation, EPOLL_CTL_ADD)),
	ALLOW(inotify_init1, "noticing changes from outside", ANY),
	ALLOW(inotify_add_watch, "noticing changes from outside; never opens or reads",
	      ONLY(2, mask, IN_CREATE, IN_DELETE, IN_MOVE, IN_ATTRIB, IN_MODIFY, IN_CLOSE_WRITE, IN_MOVE_SELF,
	                    IN_DELETE_SELF, IN_EXCL_UNLINK, IN_ONLYDIR)),
	ALLOW(inotify_rm_watch, "noticing changes from outside", ANY),
	DECLINE(mremap, "realloc copies instead"),
	DECLINE(madvise, "libc tries it as a thread starts and ends"),
	{0},
};

static const struct filter_rule network_rules[] = {
	ALLOW(socket, "TCP and UDP", IS(0, family, AF_INET, AF_INET6),
	      IS(1, type, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC),
	      IS(2, protocol, 0)),
	ALLOW(socket, "ICMP echo", IS(0, family, AF_INET, AF_INET6),
	      IS(1, type, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC), IS(2, protocol, IPPROTO_ICMP, IPPROTO_ICMPV6)),
	ALLOW(socket, "listing interfaces, addresses and routes", IS(0, family, AF_NETLINK),
	      IS(1, type, SOCK_RAW | SOCK_CLOEXEC), IS(2, protocol, NETLINK_ROUTE)),
	ALLOW(bind, "the guest's bind", ANY),
	ALLOW(connect, "the guest's connect", ANY),
	ALLOW(listen, "the guest's listen", ANY),
	ALLOW(accept4, "connections to a guest's listener, under egress control",
	      IS(3, flags, SOCK_CLOEXEC | SOCK_NONBLOCK)),
	ALLOW(shutdown, "the guest's half-close, and failing its sends after a reset", IS(1, how, SHUT_RD, SHUT_WR)),
	ALLOW(setsockopt, "the guest's socket options, and resetting a connection", IS(1, level, SOL_SOCKET),
	      IS(2, name, SO_REUSEADDR, SO_REUSEPORT, SO_KEEPALIVE, SO_BROADCAST, SO_LINGER)),
	ALLOW(setsockopt, "the guest's IPv4 options", IS(1, level, SOL_IP),
	      IS(2, name, IP_TOS, IP_TTL, IP_FREEBIND, IP_MULTICAST_TTL)),
	ALLOW(setsockopt, "the guest's IPv6 options", IS(1, level, SOL_IPV6),
	      IS(2, name, IPV6_V6ONLY, IPV6_TCLASS, IPV6_UNICAST_HOPS, IPV6_FREEBIND)),
	ALLOW(setsockopt, "the guest's TCP options", IS(1, level, SOL_TCP),
	      IS(2, name, TCP_NODELAY, TCP_KEEPIDLE, TCP_KEEPINTVL, TCP_KEEPCNT, TCP_SYNCNT, TCP_USER_TIMEOUT)),
	ALLOW(getsockopt, "checking a socket of the Sentry's, and how a connect ended", IS(1, level, SOL_SOCKET),
	      IS(2, name, SO_DOMAIN, SO_TYPE, SO_COOKIE, SO_NETNS_COOKIE, SO_ERROR)),
	ALLOW(getsockname, "the address that the host chose", ANY),
	ALLOW(socketpair, "the relays of egress control; never SOCK_DGRAM, which could send to any name",
	      IS(0, family, AF_UNIX),
	      IS(1, type, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC)),
	ALLOW(epoll_create1, "the relays' events", ANY),
	ALLOW(epoll_ctl, "the relays' events", ANY),
	ALLOW(epoll_wait, "the relays' events", ANY),
	ALLOW(poll, "waiting a second at most for the audit log's reader", IS(1, count, 1)),
	ALLOW(pause, "resting, when it only writes the audit log", ANY),
	DECLINE(mremap, "realloc copies instead"),
	DECLINE(madvise, "libc tries it as a thread starts and ends"),
	{0},
};

static const struct filter_capability sentry_capabilities[] = {
	KEEP(CAP_SYS_PTRACE, "the memory of stubs, which are not dumpable; it counts only in its own user namespace"),
	{0},
};

static const struct filter_capability gofer_capabilities[] = {
	KEEP(CAP_DAC_OVERRIDE, "reading and writing for any of the guest's users, whose rights the Sentry checks"),
	KEEP(CAP_FOWNER, "changing the modes and times of any user's files"),
	KEEP(CAP_CHOWN, "the guest's chown"),
	KEEP(CAP_FSETID, "keeping a set-group-id bit on a file of a group that it is not in"),
	KEEP(CAP_SETUID, "making a file under the guest's user id"),
	KEEP(CAP_SETGID, "making a file under the guest's group id"),
	{0},
};

static const struct filter_capability network_capabilities[] = {
	KEEP(CAP_NET_BIND_SERVICE, "ports below 1024, if the guest's bounding set has it"),
	{0},
};
/* clang-format on */

const struct filter sentry_filter = {"Sentry", sentry_rules, sentry_capabilities};
const struct filter gofer_filter = {"Gofer", gofer_rules, gofer_capabilities};
const struct filter network_filter = {"network Gofer", network_rules, network_capabilities};
