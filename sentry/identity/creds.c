#include "sentry/identity/creds.h"

#include <linux/securebits.h>

#include "base/alloc.h"

static int compare_ids(const void *left, const void *right)
{
	uint32_t a = *(const uint32_t *)left;
	uint32_t b = *(const uint32_t *)right;
	return (a > b) - (a < b);
}

static void group_list_put(struct group_list *groups)
{
	if (groups && ref_put(&groups->ref))
		alloc_free(groups);
}

int creds_set_groups(struct creds *creds, const uint32_t *ids, size_t count)
{
	if (count > CREDS_GROUPS_MAX)
		return -EINVAL;
	struct group_list *groups = alloc_zeroed(1, sizeof(*groups) + count * sizeof(*ids));
	if (!groups)
		return -ENOMEM;
	ref_init(&groups->ref);
	groups->count = count;
	for (size_t i = 0; i < count; i++)
		groups->ids[i] = ids[i];
	qsort(groups->ids, count, sizeof(*ids), compare_ids);

	group_list_put(creds->groups);
	creds->groups = groups;
	return 0;
}

int creds_create(const struct creds_spec *spec, struct creds **out)
{
	auto_creds struct creds *creds = alloc_new(struct creds);
	if (!creds)
		return -ENOMEM;
	ref_init(&creds->ref);
	creds->uid = (struct id_set){spec->uid, spec->uid, spec->uid, spec->uid};
	creds->gid = (struct id_set){spec->gid, spec->gid, spec->gid, spec->gid};
	creds->caps = spec->caps;
	creds->caps.effective &= spec->caps.permitted;
	creds->caps.ambient &= spec->caps.permitted & spec->caps.inheritable;
	creds->no_new_privs = spec->no_new_privs;

	int error = creds_set_groups(creds, spec->groups, spec->group_count);
	if (error)
		return error;
	*out = take(creds);
	return 0;
}

struct creds *creds_copy(const struct creds *creds)
{
	struct creds *copy = alloc_copy(creds, sizeof(*creds));
	if (!copy)
		return NULL;
	ref_init(&copy->ref);
	ref_get(&copy->groups->ref);
	return copy;
}

struct creds *creds_get(struct creds *creds)
{
	ref_get(&creds->ref);
	return creds;
}

void creds_put(struct creds *creds)
{
	if (!creds || !ref_put(&creds->ref))
		return;
	group_list_put(creds->groups);
	alloc_free(creds);
}

bool creds_in_group(const struct creds *creds, uint32_t gid)
{
	return gid == creds->gid.fs ||
	       bsearch(&gid, creds->groups->ids, creds->groups->count, sizeof(gid), compare_ids);
}

struct creds *creds_for_access(struct creds *creds)
{
	uint64_t effective = creds->caps.effective;
	if (!(creds->securebits & SECBIT_NO_SETUID_FIXUP))
		effective = creds->uid.real == 0 ? creds->caps.permitted : 0;
	if (creds->uid.fs == creds->uid.real && creds->gid.fs == creds->gid.real &&
	    effective == creds->caps.effective)
		return creds_get(creds);

	struct creds *copy = creds_copy(creds);
	if (!copy)
		return NULL;
	copy->uid.fs = creds->uid.real;
	copy->gid.fs = creds->gid.real;
	copy->caps.effective = effective;
	return copy;
}

bool creds_privilege_changed(const struct creds *old, const struct creds *new)
{
	return old->uid.effective != new->uid.effective || old->gid.effective != new->gid.effective ||
	       old->uid.fs != new->uid.fs || old->gid.fs != new->gid.fs ||
	       (new->caps.permitted & ~old->caps.permitted);
}

bool creds_may_signal(const struct creds *sender, const struct creds *target)
{
	return sender->uid.effective == target->uid.saved || sender->uid.effective == target->uid.real ||
	       sender->uid.real == target->uid.saved || sender->uid.real == target->uid.real ||
	       creds_capable(sender, CAP_KILL);
}

static bool all_ids_are(const struct id_set *ids, uint32_t id)
{
	return ids->real == id && ids->effective == id && ids->saved == id;
}

bool creds_match_real_ids(const struct creds *caller, const struct creds *target)
{
	return all_ids_are(&target->uid, caller->uid.real) && all_ids_are(&target->gid, caller->gid.real);
}

bool creds_may_inspect(const struct creds *caller, const struct creds *target, bool by_fs_ids)
{
	if (creds_capable(caller, CAP_SYS_PTRACE))
		return true;
	if (target->caps.permitted & ~(by_fs_ids ? caller->caps.effective : caller->caps.permitted))
		return false;
	if (!by_fs_ids)
		return creds_match_real_ids(caller, target);
	return all_ids_are(&target->uid, caller->uid.fs) && all_ids_are(&target->gid, caller->gid.fs);
}
