/* Linux's structs for files on x86-64, and the constants that the host's libc hides or is too old to have. */
#pragma once

#include <fcntl.h>

#include "sentry/abi/time.h"

enum {
	ABI_O_LARGEFILE = 0100000,
	ABI_O_UNNAMED = O_TMPFILE & ~O_DIRECTORY,
	ABI_O_PATH_FLAGS = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC,
	ABI_O_ALL = ABI_O_PATH_FLAGS | O_ACCMODE | O_CREAT | O_EXCL | O_NOCTTY | O_TRUNC | O_APPEND |
	            O_NONBLOCK | O_SYNC | O_ASYNC | O_DIRECT | ABI_O_LARGEFILE | O_NOATIME | O_TMPFILE,
};

enum { ABI_F_DUPFD_QUERY = 1027, ABI_F_CREATED_QUERY = 1028 };

enum { ABI_RWF_NOAPPEND = 0x20 };

enum { ABI_ST_VALID = 0x20, ABI_ST_NOSYMFOLLOW = 0x2000 };

/* mount's flags from this bit up are the kernel's own. */
enum { ABI_MOUNT_FLAG_BITS = 31 };

enum { ABI_UNMOUNT_FORCE = 1, ABI_UNMOUNT_DETACH = 2, ABI_UNMOUNT_NO_FOLLOW = 8 };

/* An access control list is this version as a u32, and then its entries. */
enum { ABI_ACL_VERSION = 2 };

struct abi_acl_entry {
	uint16_t tag, rights;
	uint32_t id;
};
_Static_assert(sizeof(struct abi_acl_entry) == 8, "struct posix_acl_xattr_entry");

struct abi_stat {
	uint64_t device;
	uint64_t number;
	uint64_t links;
	uint32_t mode, uid, gid;
	uint32_t padding;
	uint64_t special_device;
	int64_t size;
	int64_t block_size;
	int64_t blocks;
	struct abi_timespec accessed, modified, changed;
	uint64_t unused[3];
};
_Static_assert(sizeof(struct abi_stat) == 144, "struct stat");

/* A statx_timestamp has 32 bits of nanoseconds and 32 of padding, so a normalized timespec is one. */
struct abi_statx {
	uint32_t mask;
	uint32_t block_size;
	uint64_t attributes;
	uint32_t links, uid, gid;
	uint16_t mode;
	uint16_t padding;
	uint64_t number;
	int64_t size;
	int64_t blocks;
	uint64_t attributes_mask;
	struct abi_timespec accessed, born, changed, modified;
	uint32_t special_major, special_minor;
	uint32_t device_major, device_minor;
	uint64_t mount_id;
	uint64_t unused[13];
};
_Static_assert(sizeof(struct abi_statx) == 256, "struct statx");

struct abi_statfs {
	uint64_t magic;
	uint64_t block_size;
	uint64_t blocks, blocks_free, blocks_available;
	uint64_t files, files_free;
	uint64_t id;
	uint64_t name_length_max;
	uint64_t fragment_size;
	uint64_t flags;
	uint64_t unused[4];
};
_Static_assert(sizeof(struct abi_statfs) == 120, "struct statfs");

struct abi_ustat {
	int32_t blocks_free;
	uint32_t padding;
	uint64_t files_free;
	char unused[16];
};
_Static_assert(sizeof(struct abi_ustat) == 32, "struct ustat");

enum { ABI_AT_HANDLE_UNIQUE_MOUNT = 0x1, ABI_AT_HANDLE_FID = 0x200 };
enum { ABI_HANDLE_INODE_64 = 0x81, ABI_HANDLE_INVALID = 0xff };

/* What follows `type` is opaque to a guest, and `size` long. */
struct abi_file_handle {
	uint32_t size;
	int32_t type;
	uint64_t number;
};
_Static_assert(sizeof(struct abi_file_handle) == 16, "struct file_handle, and its bytes");

/* getdents64 goes on with the type and the name; getdents with the name, and the type in the last byte. */
struct __attribute__((packed)) abi_dirent {
	uint64_t number;
	int64_t next_offset;
	uint16_t size;
};
_Static_assert(sizeof(struct abi_dirent) == 18, "the start of struct linux_dirent");

struct abi_open_how {
	uint64_t flags, mode, resolve;
};
_Static_assert(sizeof(struct abi_open_how) == 24, "struct open_how");

struct abi_flock {
	int16_t type, whence;
	uint32_t padding;
	int64_t start, length;
	int32_t pid;
	uint32_t end_padding;
};
_Static_assert(sizeof(struct abi_flock) == 32, "struct flock");

struct abi_file_owner {
	int32_t type, id;
};
_Static_assert(sizeof(struct abi_file_owner) == 8, "struct f_owner_ex");

/* The name follows, padded with NULs to a multiple of this struct's size. */
struct abi_inotify_event {
	int32_t descriptor;
	uint32_t mask, cookie, name_size;
};
_Static_assert(sizeof(struct abi_inotify_event) == 16, "struct inotify_event");

struct abi_aio_request {
	uint64_t data;
	uint32_t key;
	int32_t rw_flags;
	uint16_t operation;
	int16_t priority;
	int32_t fd;
	uint64_t buffer, count;
	int64_t offset;
	uint64_t reserved;
	uint32_t flags;
	int32_t eventfd;
};
_Static_assert(sizeof(struct abi_aio_request) == 64, "struct iocb");

struct abi_aio_event {
	uint64_t data, request;
	int64_t result, second_result;
};
_Static_assert(sizeof(struct abi_aio_event) == 32, "struct io_event");
