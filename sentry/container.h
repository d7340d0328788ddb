/* What the processes of one container share. A Sentry serves one container. */
#pragma once

#include "base/list.h"
#include "platform/sched.h"

enum { UTS_NAME_SIZE = 65 };

/* A bound on what files in the Sentry's memory may take together, in bytes. See fs/tmp/quota.h. */
struct quota {
	int64_t limit; /* 0 for none */
	int64_t used;
	int64_t excused; /* of `used`, what a restore took for things that may overdraw the quota */
};

/* How far a snapshot has come in stopping the tasks. See task/freeze.c. */
struct freeze {
	enum freeze_phase {
		FREEZE_NONE,
		FREEZE_GATHERING, /* no task returns to guest code, here or in any later phase */
		FREEZE_CUTTING,   /* waits are cut */
		FREEZE_COMPLETE,  /* no task moves at all */
		FREEZE_REPLAYING, /* the calls that were cut run again */
	} phase;
	bool is_retrying;
	struct fiber *conductor; /* to wake when a task parks */
	uint64_t waits_begun;
};

/* Each pointer is made at boot by the module that defines its type, and lives as long as the container. */
struct container {
	struct pid_table *pids;
	struct mount_table *mounts;
	struct gofer_client *gofer;
	struct futex_table *futexes;
	struct ipc_namespace *ipc;
	struct net_namespace *net;
	struct sysctls *sysctls;
	/* The tmpfs of memfds and System V memory, made at its first use. */
	struct filesystem *unlinked_files;

	char hostname[UTS_NAME_SIZE];
	char domainname[UTS_NAME_SIZE];

	unsigned cpu_count;    /* the guest's CPUs are 0 to cpu_count - 1 */
	uint64_t memory_bytes; /* the limit, or the host's memory */
	uint64_t host_memory_bytes;
	unsigned task_limit; /* threads and processes together */
	bool memory_is_limited;
	struct {
		uint64_t used, cached;
		int64_t stale_at;
	} memory_sample;                      /* /proc's last measurement */
	uint64_t cpu_quota_us, cpu_period_us; /* a quota of 0 is none */

	struct quota disk;   /* of all that the guest writes outside volumes */
	uint64_t data_moves; /* counts calls of mm_note_data_moved */

	struct freeze freeze;

	struct list locked_inodes; /* those with file locks or leases */
	struct list lock_waits;
	unsigned lock_count;
	unsigned inotify_instances, inotify_watches;
	uint64_t aio_events; /* that io_setup has promised */

	int trace_fd;            /* where --strace writes, or -1 */
	int audit_fd;            /* where each exec is reported for the audit log, or -1 */
	struct mutex audit_lock; /* so that each report gets its own reply */
	bool patch_calls;
};
