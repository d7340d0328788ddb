/* Linux's request for one line of /proc/PID/maps in binary form. */
#pragma once

#include <linux/ioctl.h>
#include <stdint.h>

enum {
	PROCMAP_READABLE = 0x01,
	PROCMAP_WRITABLE = 0x02,
	PROCMAP_EXECUTABLE = 0x04,
	PROCMAP_SHARED = 0x08,
	PROCMAP_OR_NEXT = 0x10,
	PROCMAP_FILE_BACKED = 0x20,
	PROCMAP_ALL = 0x3f,
	PROCMAP_QUERY_SIZE_MIN = 24,
};

struct abi_procmap_query {
	uint64_t size, wanted, address;
	uint64_t start, end, flags, page_size, offset, inode;
	uint32_t device_major, device_minor;
	uint32_t name_size, build_id_size;
	uint64_t name, build_id;
};
_Static_assert(sizeof(struct abi_procmap_query) == 104, "struct procmap_query");

#define ABI_PROCMAP_QUERY _IOWR('f', 17, struct abi_procmap_query)
