/* Linux's ioctl that describes the process behind a pidfd. */
#pragma once

#include <stdint.h>

/* The request has the size of the caller's struct in it too, and that grows with Linux's versions. */
enum { PIDFD_IOCTL_TYPE = 0xff, PIDFD_IOCTL_GET_INFO = 11 };

enum { PIDFD_HAS_PIDS = 1, PIDFD_HAS_CREDS = 2, PIDFD_HAS_EXIT = 8 };

struct pidfd_description {
	uint64_t mask; /* what the caller wants, and then what it got */
	uint64_t cgroup;
	int32_t tid, pid, parent;
	uint32_t real_uid, real_gid, effective_uid, effective_gid, saved_uid, saved_gid, fs_uid, fs_gid;
	int32_t exit_status;
};
_Static_assert(sizeof(struct pidfd_description) == 64, "struct pidfd_info");
