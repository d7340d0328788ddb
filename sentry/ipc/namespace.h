/* A container's System V objects and POSIX message queues, and the budget of memory that they share. */
#pragma once

#include "sentry/ipc/sysv_object.h"

/*
 * Linux's own limits multiply to terabytes. Shared memory is not counted, since the cgroup is charged for it.
 */
#define IPC_BYTES_MAX ((size_t)128 << 20)

/* Zeroed, it is empty. */
struct ipc_namespace {
	struct sysv_table segments, semaphore_sets, queues;
	uint64_t segment_pages;
	uint64_t semaphores;
	struct inode *mqueue_root; /* made on first use */
	size_t bytes;
};

/* Zeroed memory from the budget, or NULL. */
must_check void *ipc_alloc(struct ipc_namespace *ipc, size_t size);

/* Takes NULL. */
void ipc_free(void *memory);

static inline void ipc_cleanup(void *variable)
{
	ipc_free(*(void **)variable);
}

#define auto_ipc_free __attribute__((cleanup(ipc_cleanup)))
