#include "sentry/identity/ids.h"

#include <linux/securebits.h>

#include "sentry/mm/mm.h"
#include "sentry/task/task.h"

/* The capabilities that come and go with a filesystem id of 0. */
#define FILE_CAPABILITIES                                                                                \
	(CAPABILITY_BIT(CAP_CHOWN) | CAPABILITY_BIT(CAP_MKNOD) | CAPABILITY_BIT(CAP_DAC_OVERRIDE) |      \
	 CAPABILITY_BIT(CAP_DAC_READ_SEARCH) | CAPABILITY_BIT(CAP_FOWNER) | CAPABILITY_BIT(CAP_FSETID) | \
	 CAPABILITY_BIT(CAP_MAC_OVERRIDE) | CAPABILITY_BIT(CAP_LINUX_IMMUTABLE))

void creds_install(struct task *task, struct creds *creds)
{
	if (creds_privilege_changed(task->creds, creds)) {
		if (task->mm)
			task->mm->dumpable = 0;
		task->parent_death_signal = 0;
	}
	creds_put(task->creds);
	task->creds = creds;
	task_recount_user(task);
}

static struct id_set *ids_of(struct creds *creds, enum id_kind kind)
{
	return kind == ID_USER ? &creds->uid : &creds->gid;
}

static bool may_set_any(const struct task *task, enum id_kind kind)
{
	return creds_capable(task->creds, kind == ID_USER ? CAP_SETUID : CAP_SETGID);
}

static bool holds(const struct id_set *ids, uint32_t id)
{
	return id == ids->real || id == ids->effective || id == ids->saved;
}

static uint32_t given_or(uint32_t id, uint32_t current)
{
	return id == CREDS_NO_ID ? current : id;
}

/* Programs that know nothing of capabilities expect to lose them when they stop being root. */
static void adjust_caps_to_uids(struct creds *creds, const struct id_set *old)
{
	struct capability_sets *caps = &creds->caps;
	if (holds(old, 0) && !holds(&creds->uid, 0)) {
		if (!(creds->securebits & SECBIT_KEEP_CAPS))
			caps->permitted = caps->effective = 0;
		caps->ambient = 0;
	}
	if ((old->effective == 0) != (creds->uid.effective == 0))
		caps->effective = creds->uid.effective == 0 ? caps->permitted : 0;
}

static void adjust_caps_to_fsuid(struct creds *creds, const struct id_set *old)
{
	if (old->fs == 0 && creds->uid.fs != 0)
		creds->caps.effective &= ~FILE_CAPABILITIES;
	if (old->fs != 0 && creds->uid.fs == 0)
		creds->caps.effective |= creds->caps.permitted & FILE_CAPABILITIES;
}

static int install_ids(struct task *task, enum id_kind kind, struct id_set ids,
                       void (*adjust_caps)(struct creds *creds, const struct id_set *old))
{
	struct creds *creds = creds_copy(task->creds);
	if (!creds)
		return -ENOMEM;
	*ids_of(creds, kind) = ids;
	if (!(creds->securebits & SECBIT_NO_SETUID_FIXUP))
		adjust_caps(creds, &task->creds->uid);
	creds_install(task, creds);
	return 0;
}

int ids_set(struct task *task, enum id_kind kind, uint32_t id)
{
	if (id == CREDS_NO_ID)
		return -EINVAL;
	struct id_set ids = *ids_of(task->creds, kind);
	if (may_set_any(task, kind))
		ids.real = ids.saved = id;
	else if (id != ids.real && id != ids.saved)
		return -EPERM;
	ids.effective = ids.fs = id;
	return install_ids(task, kind, ids, adjust_caps_to_uids);
}

int ids_set_real_effective(struct task *task, enum id_kind kind, uint32_t real, uint32_t effective)
{
	const struct id_set *old = ids_of(task->creds, kind);
	struct id_set ids = {.real = given_or(real, old->real),
	                     .effective = given_or(effective, old->effective)};
	bool allowed = (ids.real == old->real || ids.real == old->effective) && holds(old, ids.effective);
	if (!allowed && !may_set_any(task, kind))
		return -EPERM;

	bool permanent = real != CREDS_NO_ID || (effective != CREDS_NO_ID && effective != old->real);
	ids.saved = permanent ? ids.effective : old->saved;
	ids.fs = ids.effective;
	return install_ids(task, kind, ids, adjust_caps_to_uids);
}

int ids_set_each(struct task *task, enum id_kind kind, uint32_t real, uint32_t effective, uint32_t saved)
{
	const struct id_set *old = ids_of(task->creds, kind);
	struct id_set ids = {.real = given_or(real, old->real),
	                     .effective = given_or(effective, old->effective),
	                     .saved = given_or(saved, old->saved),
	                     .fs = given_or(effective, old->fs)};
	if (memcmp(&ids, old, sizeof(ids)) == 0)
		return 0;
	bool allowed = holds(old, ids.real) && holds(old, ids.effective) && holds(old, ids.saved);
	if (!allowed && !may_set_any(task, kind))
		return -EPERM;
	ids.fs = ids.effective;
	return install_ids(task, kind, ids, adjust_caps_to_uids);
}

long ids_set_fs(struct task *task, enum id_kind kind, uint32_t id)
{
	struct id_set ids = *ids_of(task->creds, kind);
	uint32_t former = ids.fs;
	if (id == CREDS_NO_ID || id == former || (!holds(&ids, id) && !may_set_any(task, kind)))
		return former;
	ids.fs = id;
	int error = install_ids(task, kind, ids, adjust_caps_to_fsuid);
	return error ? error : (long)former;
}
