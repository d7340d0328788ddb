#include "sentry/identity/creds.h"
#include "sentry/snapshot/references.h"
#include "sentry/task/process.h"
#include "sentry/vfs/owner.h"

void file_owner_save(struct saver *saver, const struct file *file)
{
	const struct file_owner *owner = file->owner;
	save_bool(saver, owner);
	if (!owner)
		return;
	save_i32(saver, owner->type);
	save_ref(saver, &task_kind, owner->recipient.task);
	save_ref(saver, &process_kind, owner->recipient.process);
	save_ref(saver, &process_group_kind, owner->recipient.group);
	save_ref(saver, &creds_kind, owner->creds);
	save_i32(saver, owner->signal);
	save_i32(saver, owner->fd);
	save_bool(saver, list_is_linked(&owner->waiter.link));
}

void file_owner_load(struct loader *loader, struct file *file)
{
	if (!load_bool(loader))
		return;
	int type = load_i32_in(loader, F_OWNER_TID, F_OWNER_PGRP);
	struct recipient to = {.task = load_optional_ref(loader, &task_kind)};
	to.process = load_optional_ref(loader, &process_kind);
	to.group = load_optional_ref(loader, &process_group_kind);
	struct creds *creds = load_optional_ref(loader, &creds_kind);
	int signal = load_i32(loader), recipients = !!to.task + !!to.process + !!to.group;
	if (!load_check(loader, !file->owner && recipients <= (creds != NULL)) ||
	    !load_try(loader, file_owner_set_signal(file, signal)))
		return;

	struct file_owner *owner = file->owner;
	owner->type = type;
	owner->recipient.task = to.task ? task_get(to.task) : NULL;
	owner->recipient.process = to.process ? process_get(to.process) : NULL;
	owner->recipient.group = to.group ? process_group_get(to.group) : NULL;
	owner->creds = creds ? creds_get(creds) : NULL;
	owner->fd = load_i32(loader);
	owner->resumes = load_bool(loader);
}

void file_owner_resume(struct file *file)
{
	if (!file->owner || !file->owner->resumes)
		return;
	file->owner->resumes = false; /* a damaged image can have two records of one standard stream */
	file->flags &= ~O_ASYNC;
	ignore_result(file_set_async(file, file->owner->fd, true)); /* a new stream may send no signals */
}
