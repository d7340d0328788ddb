/* How execve changes credentials: set-id bits, file capabilities, and what root gets. */
#include <linux/securebits.h>
#include <sys/stat.h>

#include "base/buf.h"
#include "sentry/identity/creds.h"

/* What a program file grants. */
struct file_caps {
	bool present;
	bool effective;
	uint64_t permitted, inheritable;
};

static int parse_file_caps(const void *value, size_t size, struct file_caps *caps)
{
	struct buf in = buf_reading(value, size);
	uint32_t magic = buf_get_u32(&in);
	uint32_t revision = magic & VFS_CAP_REVISION_MASK;
	if (revision < VFS_CAP_REVISION_1 || revision > VFS_CAP_REVISION_3)
		return -EINVAL;

	uint64_t permitted = buf_get_u32(&in);
	uint64_t inheritable = buf_get_u32(&in);
	if (revision != VFS_CAP_REVISION_1) {
		permitted |= (uint64_t)buf_get_u32(&in) << 32;
		inheritable |= (uint64_t)buf_get_u32(&in) << 32;
	}
	uint32_t root = revision == VFS_CAP_REVISION_3 ? buf_get_u32(&in) : 0;
	if (in.error || buf_left(&in))
		return -EINVAL;

	/* Capabilities that were granted in another user namespace mean nothing here. */
	if (root == 0)
		*caps = (struct file_caps){.present = true,
		                           .effective = magic & VFS_CAP_FLAGS_EFFECTIVE,
		                           .permitted = permitted & CAPABILITIES_ALL,
		                           .inheritable = inheritable & CAPABILITIES_ALL};
	return 0;
}

static void apply_set_id_bits(struct creds *creds, const struct exec_privileges *file)
{
	if (file->nosuid || creds->no_new_privs)
		return;
	if (file->mode & S_ISUID)
		creds->uid.effective = file->uid;
	if ((file->mode & S_ISGID) && (file->mode & S_IXGRP))
		creds->gid.effective = file->gid;
}

/* Root's programs count as granting everything, unless one is set-uid and has capabilities of its own. */
static void grant_to_root(const struct creds *creds, struct file_caps *granted)
{
	bool real_root = creds->uid.real == 0;
	bool effective_root = creds->uid.effective == 0;
	if ((creds->securebits & SECBIT_NOROOT) || (granted->present && effective_root && !real_root))
		return;
	if (real_root || effective_root)
		granted->permitted = granted->inheritable = CAPABILITIES_ALL;
	granted->effective |= effective_root;
}

static uint64_t permitted_after_exec(const struct creds *old, const struct file_caps *granted)
{
	return (old->caps.bounding & granted->permitted) | (old->caps.inheritable & granted->inheritable);
}

/* A task that others control, or that promised to gain nothing, keeps only what it had. */
static void forfeit_gains(struct creds *creds, const struct creds *old)
{
	if (old->no_new_privs || !creds_capable(old, CAP_SETUID)) {
		creds->uid.effective = creds->uid.real;
		creds->gid.effective = creds->gid.real;
	}
	creds->caps.permitted &= old->caps.permitted;
}

int creds_for_exec(const struct creds *old, const struct exec_privileges *file, struct creds **out,
                   bool *secure)
{
	struct file_caps granted = {0};
	if (file->file_caps && !file->nosuid) {
		int error = parse_file_caps(file->file_caps, file->file_caps_size, &granted);
		if (error)
			return error;
	}
	/* A program that does not raise its own capabilities must not run without one that it expects. */
	if (granted.effective && (granted.permitted & ~permitted_after_exec(old, &granted)))
		return -EPERM;

	struct creds *creds = creds_copy(old);
	if (!creds)
		return -ENOMEM;
	apply_set_id_bits(creds, file);
	grant_to_root(creds, &granted);

	struct capability_sets *caps = &creds->caps;
	caps->permitted = permitted_after_exec(old, &granted);
	bool set_id = creds->uid.effective != old->uid.real || creds->gid.effective != old->gid.real;
	if ((file->unsafe || old->no_new_privs) && (set_id || (caps->permitted & ~old->caps.permitted)))
		forfeit_gains(creds, old);

	creds->uid.saved = creds->uid.fs = creds->uid.effective;
	creds->gid.saved = creds->gid.fs = creds->gid.effective;
	if (granted.present || set_id)
		caps->ambient = 0;
	caps->permitted |= caps->ambient;
	caps->effective = granted.effective ? caps->permitted : caps->ambient;
	creds->securebits &= ~(unsigned)SECBIT_KEEP_CAPS;

	*secure =
		set_id || (creds->uid.real != 0 && (granted.effective || (caps->permitted & ~caps->ambient)));
	*out = creds;
	return 0;
}
