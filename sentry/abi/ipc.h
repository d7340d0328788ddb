/* Linux's structs for System V IPC and POSIX message queues. */
#pragma once

#include <stdint.h>

struct abi_ipc_perm {
	int32_t key;
	uint32_t uid, gid, creator_uid, creator_gid;
	uint32_t mode;
	uint16_t sequence;
	uint16_t padding[3];
	uint64_t unused[2];
};
_Static_assert(sizeof(struct abi_ipc_perm) == 48, "ipc64_perm");

struct abi_shmid_ds {
	struct abi_ipc_perm perm;
	uint64_t size;
	int64_t attached_at, detached_at, changed_at;
	int32_t creator_pid, last_pid;
	uint64_t attachments;
	uint64_t unused[2];
};
_Static_assert(sizeof(struct abi_shmid_ds) == 112, "shmid64_ds");

struct abi_shm_limits {
	uint64_t size_max, size_min, segments_max, attachments_max, pages_max;
	uint64_t unused[4];
};
_Static_assert(sizeof(struct abi_shm_limits) == 72, "shminfo64");

struct abi_shm_usage {
	int32_t segments;
	uint32_t padding;
	uint64_t pages, resident_pages, swapped_pages;
	uint64_t unused[2];
};
_Static_assert(sizeof(struct abi_shm_usage) == 48, "shm_info");

struct abi_semid_ds {
	struct abi_ipc_perm perm;
	int64_t operated_at, unused1, changed_at, unused2;
	uint64_t count;
	uint64_t unused3[2];
};
_Static_assert(sizeof(struct abi_semid_ds) == 104, "semid64_ds");

struct abi_sembuf {
	uint16_t index;
	int16_t change;
	int16_t flags;
};
_Static_assert(sizeof(struct abi_sembuf) == 6, "sembuf");

/* SEM_INFO puts the sets in use in `undo_size`, and their semaphores in `adjustment_max`. */
struct abi_seminfo {
	int32_t map_entries, sets_max, semaphores_max, undos_max, set_size_max, operations_max;
	int32_t undos_per_process_max, undo_size, value_max, adjustment_max;
};
_Static_assert(sizeof(struct abi_seminfo) == 40, "seminfo");

struct abi_msqid_ds {
	struct abi_ipc_perm perm;
	int64_t sent_at, received_at, changed_at;
	uint64_t bytes, messages, bytes_max;
	int32_t sender_pid, receiver_pid;
	uint64_t unused[2];
};
_Static_assert(sizeof(struct abi_msqid_ds) == 120, "msqid64_ds");

/* MSG_INFO puts the queues in use in `pool`, their messages in `map_entries` and their bytes in `total`. */
struct abi_msginfo {
	int32_t pool, map_entries, message_size_max, queue_size_max, queues_max, segment_size, total;
	uint16_t segments;
	uint16_t padding;
};
_Static_assert(sizeof(struct abi_msginfo) == 32, "msginfo");

struct abi_mq_attr {
	int64_t flags, messages_max, message_size_max, messages;
	int64_t reserved[4];
};
_Static_assert(sizeof(struct abi_mq_attr) == 64, "mq_attr");
