/* The syscalls on user and group ids, and on capabilities. */
#include "sentry/abi/identity.h"
#include "base/alloc.h"
#include "sentry/identity/capabilities.h"
#include "sentry/identity/ids.h"
#include "sentry/mm/guest.h"
#include "sentry/syscalls/handlers.h"
#include "sentry/system/budget.h"
#include "sentry/task/pids.h"
#include "sentry/task/task.h"

long sys_getuid(struct task *task)
{
	return task->creds->uid.real;
}

long sys_geteuid(struct task *task)
{
	return task->creds->uid.effective;
}

long sys_getgid(struct task *task)
{
	return task->creds->gid.real;
}

long sys_getegid(struct task *task)
{
	return task->creds->gid.effective;
}

static int write_ids(struct task *task, const struct id_set *ids, struct uaddr real, struct uaddr effective,
                     struct uaddr saved)
{
	if (guest_put(task, real, &ids->real) || guest_put(task, effective, &ids->effective))
		return -EFAULT;
	return guest_put(task, saved, &ids->saved);
}

long sys_getresuid(struct task *task, struct uaddr real, struct uaddr effective, struct uaddr saved)
{
	return write_ids(task, &task->creds->uid, real, effective, saved);
}

long sys_getresgid(struct task *task, struct uaddr real, struct uaddr effective, struct uaddr saved)
{
	return write_ids(task, &task->creds->gid, real, effective, saved);
}

long sys_setuid(struct task *task, unsigned id)
{
	return ids_set(task, ID_USER, id);
}

long sys_setgid(struct task *task, unsigned id)
{
	return ids_set(task, ID_GROUP, id);
}

long sys_setreuid(struct task *task, unsigned real, unsigned effective)
{
	return ids_set_real_effective(task, ID_USER, real, effective);
}

long sys_setregid(struct task *task, unsigned real, unsigned effective)
{
	return ids_set_real_effective(task, ID_GROUP, real, effective);
}

long sys_setresuid(struct task *task, unsigned real, unsigned effective, unsigned saved)
{
	return ids_set_each(task, ID_USER, real, effective, saved);
}

long sys_setresgid(struct task *task, unsigned real, unsigned effective, unsigned saved)
{
	return ids_set_each(task, ID_GROUP, real, effective, saved);
}

long sys_setfsuid(struct task *task, unsigned id)
{
	return ids_set_fs(task, ID_USER, id);
}

long sys_setfsgid(struct task *task, unsigned id)
{
	return ids_set_fs(task, ID_GROUP, id);
}

long sys_getgroups(struct task *task, int capacity, struct uaddr list)
{
	const struct group_list *groups = task->creds->groups;
	if (capacity < 0 || (capacity > 0 && (size_t)capacity < groups->count))
		return -EINVAL;
	if (capacity > 0 && groups->count > 0 &&
	    guest_write(task, list, groups->ids, groups->count * sizeof(uint32_t)))
		return -EFAULT;
	return (long)groups->count;
}

long sys_setgroups(struct task *task, int count, struct uaddr list)
{
	if (!creds_capable(task->creds, CAP_SETGID))
		return -EPERM;
	if (count < 0 || count > CREDS_GROUPS_MAX)
		return -EINVAL;
	enum { ORDINARY_GROUPS = 1024 };
	if (count > ORDINARY_GROUPS && !budget_has_memory(BUDGET_HOARD, (size_t)count * sizeof(uint32_t)))
		return -ENOMEM;
	auto_free uint32_t *ids = alloc_array(uint32_t, (size_t)count + 1);
	auto_creds struct creds *creds = creds_copy(task->creds);
	if (!ids || !creds)
		return -ENOMEM;
	if (count > 0 && guest_read(task, list, ids, (size_t)count * sizeof(*ids)))
		return -EFAULT;
	for (int i = 0; i < count; i++)
		if (ids[i] == CREDS_NO_ID)
			return -EINVAL;

	int error = creds_set_groups(creds, ids, (size_t)count);
	if (!error)
		creds_install(task, take(creds));
	return error;
}

/* Returns the size of the data that goes with the header. An unknown version is replaced with ours. */
static long read_capability_header(struct task *task, struct uaddr from, struct abi_capability_header *header)
{
	if (guest_get(task, from, header))
		return -EFAULT;
	if (header->version == _LINUX_CAPABILITY_VERSION_1)
		return sizeof(struct abi_capability_words);
	if (header->version == _LINUX_CAPABILITY_VERSION_2 || header->version == _LINUX_CAPABILITY_VERSION_3)
		return 2 * sizeof(struct abi_capability_words);
	uint32_t preferred = _LINUX_CAPABILITY_VERSION_3;
	return guest_put(task, from, &preferred) ? -EFAULT : -EINVAL;
}

long sys_capget(struct task *task, struct uaddr header_at, struct uaddr data)
{
	struct abi_capability_header header;
	long size = read_capability_header(task, header_at, &header);
	if (uaddr_is_null(data))
		return size == -EFAULT ? -EFAULT : 0;
	if (size < 0)
		return size;
	if (header.pid < 0)
		return -EINVAL;
	const struct task *target = pids_find_or_self(task, header.pid);
	if (!target)
		return -ESRCH;

	const struct capability_sets *caps = &target->creds->caps;
	struct abi_capability_words words[2];
	for (unsigned i = 0; i < ARRAY_SIZE(words); i++)
		words[i] =
			(struct abi_capability_words){.effective = (uint32_t)(caps->effective >> 32 * i),
		                                      .permitted = (uint32_t)(caps->permitted >> 32 * i),
		                                      .inheritable = (uint32_t)(caps->inheritable >> 32 * i)};
	return guest_write(task, data, words, (size_t)size);
}

long sys_capset(struct task *task, struct uaddr header_at, struct uaddr data)
{
	struct abi_capability_header header;
	long size = read_capability_header(task, header_at, &header);
	if (size < 0)
		return size;
	if (header.pid != 0 && header.pid != task->tid)
		return -EPERM;
	struct abi_capability_words words[2] = {0};
	if (guest_read(task, data, words, (size_t)size))
		return -EFAULT;

	struct capability_sets wanted = {
		.effective = words[0].effective | (uint64_t)words[1].effective << 32,
		.permitted = words[0].permitted | (uint64_t)words[1].permitted << 32,
		.inheritable = words[0].inheritable | (uint64_t)words[1].inheritable << 32,
	};
	return capabilities_set(task, &wanted);
}
