/* memfd_create. */
#include <sys/mman.h>

#include "sentry/fs/tmp/tmpfs.h"
#include "sentry/mm/guest.h"
#include "sentry/syscalls/handlers.h"
#include "sentry/vfs/fd_table.h"
#include "sentry/vfs/inode.h"

#ifndef MFD_NOEXEC_SEAL
#define MFD_NOEXEC_SEAL 0x8U
#define MFD_EXEC 0x10U
#endif

#define NAME_PREFIX "memfd:"

long sys_memfd_create(struct task *task, struct uaddr given_name, unsigned flags)
{
	if (flags & ~(MFD_CLOEXEC | MFD_ALLOW_SEALING | MFD_NOEXEC_SEAL | MFD_EXEC))
		return -EINVAL;
	if ((flags & MFD_NOEXEC_SEAL) && (flags & MFD_EXEC))
		return -EINVAL;
	char name[NAME_LENGTH_MAX + 1] = NAME_PREFIX;
	long length = guest_read_string(task, given_name, name + strlen(NAME_PREFIX),
	                                sizeof(name) - strlen(NAME_PREFIX));
	if (length < 0)
		return length == -ENAMETOOLONG ? -EINVAL : length;

	unsigned seals = flags & MFD_ALLOW_SEALING ? 0 : F_SEAL_SEAL;
	if (flags & MFD_NOEXEC_SEAL)
		seals = F_SEAL_EXEC;
	auto_file struct file *file = NULL;
	int result = tmpfs_create_unlinked(task, name, 0, seals, &file);
	return result < 0 ? result : fd_install(task, file, flags & MFD_CLOEXEC);
}
