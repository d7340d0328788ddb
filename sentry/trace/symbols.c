#include "sentry/trace/symbols.h"

#include <asm/prctl.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <linux/futex.h>
#include <poll.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "sentry/abi/signal.h"
#include "sentry/abi/socket.h"
#include "sentry/abi/termios.h"

void symbols_put(struct buf *out, const struct symbol *symbols, uint64_t value)
{
	uint64_t taken = 0;
	for (const struct symbol *symbol = symbols; symbol->name; symbol++) {
		if ((value & symbol->mask) != symbol->value || (taken & symbol->mask))
			continue;
		buf_printf(out, "%s%s", taken ? "|" : "", symbol->name);
		taken |= symbol->mask;
	}
	if (!taken || (value & ~taken))
		buf_printf(out, "%s%#lx", taken ? "|" : "", value & ~taken);
}

/* A flag; the whole value; and the value of some bits. A flag that includes another must come before it. */
#define FLAG(name)                                        \
	{                                                 \
#name, (uint32_t)(name), (uint32_t)(name) \
	}
#define ONLY(name)                                  \
	{                                           \
#name, (uint32_t)(name), UINT64_MAX \
	}
#define PART(mask, name)                                  \
	{                                                 \
#name, (uint32_t)(name), (uint32_t)(mask) \
	}

/* clang-format off */
const struct symbol open_symbols[] = {
	PART(O_ACCMODE, O_RDONLY), PART(O_ACCMODE, O_WRONLY), PART(O_ACCMODE, O_RDWR), FLAG(O_CREAT),
	FLAG(O_EXCL), FLAG(O_NOCTTY), FLAG(O_TRUNC), FLAG(O_APPEND), FLAG(O_NONBLOCK), FLAG(O_SYNC),
	FLAG(O_DSYNC), FLAG(O_ASYNC), FLAG(O_DIRECT), FLAG(O_TMPFILE), FLAG(O_DIRECTORY), FLAG(O_NOFOLLOW),
	FLAG(O_NOATIME), FLAG(O_PATH), FLAG(O_CLOEXEC), {0},
};
const struct symbol descriptor_flag_symbols[] = {
	FLAG(O_NONBLOCK), FLAG(O_DIRECT), FLAG(O_CLOEXEC), {0},
};
const struct symbol access_symbols[] = {
	ONLY(F_OK), FLAG(R_OK), FLAG(W_OK), FLAG(X_OK), {0},
};
const struct symbol at_symbols[] = {
	FLAG(AT_SYMLINK_NOFOLLOW), FLAG(AT_EACCESS), FLAG(AT_SYMLINK_FOLLOW), FLAG(AT_NO_AUTOMOUNT),
	FLAG(AT_EMPTY_PATH), {0},
};
const struct symbol unlink_symbols[] = {
	FLAG(AT_REMOVEDIR), {0},
};
const struct symbol file_type_symbols[] = {
	PART(S_IFMT, S_IFREG), PART(S_IFMT, S_IFDIR), PART(S_IFMT, S_IFLNK), PART(S_IFMT, S_IFCHR),
	PART(S_IFMT, S_IFBLK), PART(S_IFMT, S_IFIFO), PART(S_IFMT, S_IFSOCK), {0},
};
const struct symbol whence_symbols[] = {
	ONLY(SEEK_SET), ONLY(SEEK_CUR), ONLY(SEEK_END), ONLY(SEEK_DATA), ONLY(SEEK_HOLE), {0},
};
const struct symbol fcntl_symbols[] = {
	ONLY(F_DUPFD), ONLY(F_DUPFD_CLOEXEC), ONLY(F_GETFD), ONLY(F_SETFD), ONLY(F_GETFL), ONLY(F_SETFL),
	ONLY(F_GETLK), ONLY(F_SETLK), ONLY(F_SETLKW), ONLY(F_OFD_GETLK), ONLY(F_OFD_SETLK),
	ONLY(F_OFD_SETLKW), ONLY(F_GETOWN), ONLY(F_SETOWN), ONLY(F_GETOWN_EX), ONLY(F_SETOWN_EX),
	ONLY(F_GETSIG), ONLY(F_SETSIG), ONLY(F_GETLEASE), ONLY(F_SETLEASE), ONLY(F_NOTIFY),
	ONLY(F_GETPIPE_SZ), ONLY(F_SETPIPE_SZ), ONLY(F_ADD_SEALS), ONLY(F_GET_SEALS), {0},
};
const struct symbol flock_symbols[] = {
	FLAG(LOCK_SH), FLAG(LOCK_EX), FLAG(LOCK_UN), FLAG(LOCK_NB), {0},
};
const struct symbol ioctl_symbols[] = {
	ONLY(TCGETS), ONLY(TCSETS), ONLY(TCSETSW), ONLY(TCSETSF), ONLY(TCGETS2), ONLY(TCSETS2),
	ONLY(TCSETSW2), ONLY(TCSETSF2), ONLY(TCSBRK), ONLY(TCXONC), ONLY(TCFLSH), ONLY(TIOCSCTTY),
	ONLY(TIOCNOTTY), ONLY(TIOCGPGRP), ONLY(TIOCSPGRP), ONLY(TIOCGSID), ONLY(TIOCGWINSZ),
	ONLY(TIOCSWINSZ), ONLY(TIOCOUTQ), ONLY(TIOCPKT), ONLY(TIOCGPTN), ONLY(TIOCSPTLCK),
	ONLY(TIOCGPTPEER), ONLY(FIONREAD), ONLY(FIONBIO), ONLY(FIOASYNC), ONLY(FIOCLEX), ONLY(FIONCLEX),
	ONLY(FICLONE), {0},
};
const struct symbol rename_symbols[] = {
	FLAG(RENAME_NOREPLACE), FLAG(RENAME_EXCHANGE), FLAG(RENAME_WHITEOUT), {0},
};
const struct symbol protection_symbols[] = {
	ONLY(PROT_NONE), FLAG(PROT_READ), FLAG(PROT_WRITE), FLAG(PROT_EXEC), FLAG(PROT_GROWSDOWN), {0},
};
const struct symbol map_symbols[] = {
	PART(MAP_TYPE, MAP_SHARED), PART(MAP_TYPE, MAP_PRIVATE), PART(MAP_TYPE, MAP_SHARED_VALIDATE),
	FLAG(MAP_FIXED), FLAG(MAP_ANONYMOUS), FLAG(MAP_32BIT), FLAG(MAP_GROWSDOWN), FLAG(MAP_DENYWRITE),
	FLAG(MAP_LOCKED), FLAG(MAP_NORESERVE), FLAG(MAP_POPULATE), FLAG(MAP_STACK), FLAG(MAP_HUGETLB),
	FLAG(MAP_FIXED_NOREPLACE), {0},
};
const struct symbol remap_symbols[] = {
	FLAG(MREMAP_MAYMOVE), FLAG(MREMAP_FIXED), FLAG(MREMAP_DONTUNMAP), {0},
};
const struct symbol advice_symbols[] = {
	ONLY(MADV_NORMAL), ONLY(MADV_RANDOM), ONLY(MADV_SEQUENTIAL), ONLY(MADV_WILLNEED),
	ONLY(MADV_DONTNEED), ONLY(MADV_FREE), ONLY(MADV_REMOVE), ONLY(MADV_DONTFORK), ONLY(MADV_DOFORK),
	ONLY(MADV_HUGEPAGE), ONLY(MADV_NOHUGEPAGE), ONLY(MADV_DONTDUMP), ONLY(MADV_DODUMP),
	ONLY(MADV_WIPEONFORK), ONLY(MADV_KEEPONFORK), {0},
};
const struct symbol clone_symbols[] = {
	FLAG(CLONE_VM), FLAG(CLONE_FS), FLAG(CLONE_FILES), FLAG(CLONE_SIGHAND), FLAG(CLONE_PIDFD),
	FLAG(CLONE_PTRACE), FLAG(CLONE_VFORK), FLAG(CLONE_PARENT), FLAG(CLONE_THREAD), FLAG(CLONE_NEWNS),
	FLAG(CLONE_SYSVSEM), FLAG(CLONE_SETTLS), FLAG(CLONE_PARENT_SETTID), FLAG(CLONE_CHILD_CLEARTID),
	FLAG(CLONE_UNTRACED), FLAG(CLONE_CHILD_SETTID), FLAG(CLONE_NEWCGROUP), FLAG(CLONE_NEWUTS),
	FLAG(CLONE_NEWIPC), FLAG(CLONE_NEWUSER), FLAG(CLONE_NEWPID), FLAG(CLONE_NEWNET), FLAG(CLONE_IO),
	PART(CSIGNAL, SIGCHLD), {0},
};
const struct symbol wait_symbols[] = {
	FLAG(WNOHANG), FLAG(WSTOPPED), FLAG(WEXITED), FLAG(WCONTINUED), FLAG(WNOWAIT), FLAG(__WNOTHREAD),
	FLAG(__WALL), FLAG(__WCLONE), {0},
};
const struct symbol id_type_symbols[] = {
	ONLY(P_ALL), ONLY(P_PID), ONLY(P_PGID), ONLY(P_PIDFD), {0},
};
const struct symbol signal_mask_symbols[] = {
	ONLY(SIG_BLOCK), ONLY(SIG_UNBLOCK), ONLY(SIG_SETMASK), {0},
};
const struct symbol signal_action_symbols[] = {
	FLAG(SA_NOCLDSTOP), FLAG(SA_NOCLDWAIT), FLAG(SA_SIGINFO), FLAG(SA_ONSTACK), FLAG(SA_RESTART),
	FLAG(SA_NODEFER), FLAG(SA_RESETHAND), {"SA_RESTORER", ACTION_RESTORER, ACTION_RESTORER}, {0},
};
const struct symbol handler_symbols[] = {
	{"SIG_DFL", HANDLER_DEFAULT, UINT64_MAX}, {"SIG_IGN", HANDLER_IGNORE, UINT64_MAX}, {0},
};
const struct symbol futex_symbols[] = {
	PART(FUTEX_CMD_MASK, FUTEX_WAIT), PART(FUTEX_CMD_MASK, FUTEX_WAKE),
	PART(FUTEX_CMD_MASK, FUTEX_REQUEUE), PART(FUTEX_CMD_MASK, FUTEX_CMP_REQUEUE),
	PART(FUTEX_CMD_MASK, FUTEX_WAKE_OP), PART(FUTEX_CMD_MASK, FUTEX_LOCK_PI),
	PART(FUTEX_CMD_MASK, FUTEX_UNLOCK_PI), PART(FUTEX_CMD_MASK, FUTEX_TRYLOCK_PI),
	PART(FUTEX_CMD_MASK, FUTEX_WAIT_BITSET), PART(FUTEX_CMD_MASK, FUTEX_WAKE_BITSET),
	PART(FUTEX_CMD_MASK, FUTEX_WAIT_REQUEUE_PI), PART(FUTEX_CMD_MASK, FUTEX_CMP_REQUEUE_PI),
	FLAG(FUTEX_PRIVATE_FLAG), FLAG(FUTEX_CLOCK_REALTIME), {0},
};
const struct symbol clock_symbols[] = {
	ONLY(CLOCK_REALTIME), ONLY(CLOCK_MONOTONIC), ONLY(CLOCK_PROCESS_CPUTIME_ID),
	ONLY(CLOCK_THREAD_CPUTIME_ID), ONLY(CLOCK_MONOTONIC_RAW), ONLY(CLOCK_REALTIME_COARSE),
	ONLY(CLOCK_MONOTONIC_COARSE), ONLY(CLOCK_BOOTTIME), ONLY(CLOCK_TAI), {0},
};
const struct symbol resource_symbols[] = {
	ONLY(RLIMIT_CPU), ONLY(RLIMIT_FSIZE), ONLY(RLIMIT_DATA), ONLY(RLIMIT_STACK), ONLY(RLIMIT_CORE),
	ONLY(RLIMIT_RSS), ONLY(RLIMIT_NPROC), ONLY(RLIMIT_NOFILE), ONLY(RLIMIT_MEMLOCK), ONLY(RLIMIT_AS),
	ONLY(RLIMIT_LOCKS), ONLY(RLIMIT_SIGPENDING), ONLY(RLIMIT_MSGQUEUE), ONLY(RLIMIT_NICE),
	ONLY(RLIMIT_RTPRIO), ONLY(RLIMIT_RTTIME), {0},
};
const struct symbol prctl_symbols[] = {
	ONLY(PR_SET_PDEATHSIG), ONLY(PR_GET_PDEATHSIG), ONLY(PR_GET_DUMPABLE), ONLY(PR_SET_DUMPABLE),
	ONLY(PR_SET_KEEPCAPS), ONLY(PR_SET_NAME), ONLY(PR_GET_NAME), ONLY(PR_GET_SECCOMP),
	ONLY(PR_SET_SECCOMP), ONLY(PR_CAPBSET_READ), ONLY(PR_CAPBSET_DROP), ONLY(PR_SET_TIMERSLACK),
	ONLY(PR_SET_CHILD_SUBREAPER), ONLY(PR_SET_NO_NEW_PRIVS), ONLY(PR_GET_NO_NEW_PRIVS),
	ONLY(PR_SET_THP_DISABLE), ONLY(PR_CAP_AMBIENT), ONLY(PR_SET_VMA), {0},
};
const struct symbol arch_prctl_symbols[] = {
	ONLY(ARCH_SET_GS), ONLY(ARCH_SET_FS), ONLY(ARCH_GET_FS), ONLY(ARCH_GET_GS), {0},
};
const struct symbol poll_symbols[] = {
	FLAG(POLLIN), FLAG(POLLPRI), FLAG(POLLOUT), FLAG(POLLERR), FLAG(POLLHUP), FLAG(POLLNVAL),
	FLAG(POLLRDNORM), FLAG(POLLWRNORM), FLAG(POLLRDHUP), {0},
};
const struct symbol epoll_symbols[] = {
	FLAG(EPOLLIN), FLAG(EPOLLPRI), FLAG(EPOLLOUT), FLAG(EPOLLERR), FLAG(EPOLLHUP), FLAG(EPOLLRDHUP),
	FLAG(EPOLLEXCLUSIVE), FLAG(EPOLLONESHOT), FLAG(EPOLLET), {0},
};
const struct symbol epoll_control_symbols[] = {
	ONLY(EPOLL_CTL_ADD), ONLY(EPOLL_CTL_DEL), ONLY(EPOLL_CTL_MOD), {0},
};
const struct symbol family_symbols[] = {
	ONLY(AF_UNSPEC), ONLY(AF_UNIX), ONLY(AF_INET), ONLY(AF_INET6), ONLY(AF_NETLINK), ONLY(AF_PACKET),
	{0},
};
const struct symbol socket_type_symbols[] = {
	PART(ABI_SOCKET_TYPE_MASK, SOCK_STREAM), PART(ABI_SOCKET_TYPE_MASK, SOCK_DGRAM),
	PART(ABI_SOCKET_TYPE_MASK, SOCK_RAW), PART(ABI_SOCKET_TYPE_MASK, SOCK_SEQPACKET),
	FLAG(SOCK_NONBLOCK), FLAG(SOCK_CLOEXEC), {0},
};
const struct symbol socket_level_symbols[] = {
	ONLY(SOL_IP), ONLY(SOL_SOCKET), ONLY(IPPROTO_TCP), ONLY(IPPROTO_UDP), ONLY(SOL_IPV6), {0},
};
const struct symbol message_symbols[] = {
	FLAG(MSG_OOB), FLAG(MSG_PEEK), FLAG(MSG_CTRUNC), FLAG(MSG_TRUNC), FLAG(MSG_DONTWAIT), FLAG(MSG_EOR),
	FLAG(MSG_WAITALL), FLAG(MSG_ERRQUEUE), FLAG(MSG_NOSIGNAL), FLAG(MSG_MORE), FLAG(MSG_FASTOPEN),
	FLAG(MSG_CMSG_CLOEXEC), {0},
};
const struct symbol shutdown_symbols[] = {
	ONLY(SHUT_RD), ONLY(SHUT_WR), ONLY(SHUT_RDWR), {0},
};
const struct symbol random_symbols[] = {
	FLAG(GRND_NONBLOCK), FLAG(GRND_RANDOM), FLAG(GRND_INSECURE), {0},
};
/* clang-format on */
