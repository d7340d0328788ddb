#include "sentry/identity/capabilities.h"

#include <linux/prctl.h>
#include <linux/securebits.h>

#include "sentry/task/task.h"

/* Installs a copy of `changed`, which is the task's credentials with some plain fields altered. */
static int install_copy(struct task *task, const struct creds *changed)
{
	struct creds *creds = creds_copy(changed);
	if (!creds)
		return -ENOMEM;
	creds_install(task, creds);
	return 0;
}

int capabilities_set(struct task *task, const struct capability_sets *wanted)
{
	struct creds changed = *task->creds;
	const struct capability_sets *old = &task->creds->caps;
	struct capability_sets *caps = &changed.caps;
	caps->effective = wanted->effective & CAPABILITIES_ALL;
	caps->permitted = wanted->permitted & CAPABILITIES_ALL;
	caps->inheritable = wanted->inheritable & CAPABILITIES_ALL;
	caps->ambient &= caps->permitted & caps->inheritable;

	uint64_t may_add = old->bounding;
	if (!creds_capable(task->creds, CAP_SETPCAP))
		may_add &= old->permitted;
	if ((caps->inheritable & ~(old->inheritable | may_add)) || (caps->permitted & ~old->permitted) ||
	    (caps->effective & ~caps->permitted))
		return -EPERM;
	return install_copy(task, &changed);
}

static int drop_from_bounding_set(struct task *task, uint64_t capability)
{
	if (!creds_capable(task->creds, CAP_SETPCAP))
		return -EPERM;
	if (capability > CREDS_CAPABILITY_LAST)
		return -EINVAL;
	struct creds changed = *task->creds;
	changed.caps.bounding &= ~CAPABILITY_BIT(capability);
	return install_copy(task, &changed);
}

static int set_securebits(struct task *task, uint64_t bits)
{
	struct creds changed = *task->creds;
	/* Each lock is the bit above the one that it guards. */
	unsigned locks = changed.securebits & SECURE_ALL_LOCKS;
	if (((bits ^ changed.securebits) & (locks | locks >> 1)) ||
	    (bits & ~(uint64_t)(SECURE_ALL_BITS | SECURE_ALL_LOCKS)) ||
	    !creds_capable(task->creds, CAP_SETPCAP))
		return -EPERM;
	changed.securebits = (unsigned)bits;
	return install_copy(task, &changed);
}

static int set_keep_caps(struct task *task, uint64_t keep)
{
	struct creds changed = *task->creds;
	if (keep > 1)
		return -EINVAL;
	if (changed.securebits & SECBIT_KEEP_CAPS_LOCKED)
		return -EPERM;
	changed.securebits =
		(changed.securebits & ~(unsigned)SECBIT_KEEP_CAPS) | (keep ? SECBIT_KEEP_CAPS : 0);
	return install_copy(task, &changed);
}

static int control_ambient_set(struct task *task, uint64_t command, uint64_t capability)
{
	if (capability > (command == PR_CAP_AMBIENT_CLEAR_ALL ? 0 : CREDS_CAPABILITY_LAST))
		return -EINVAL;
	struct creds changed = *task->creds;
	struct capability_sets *caps = &changed.caps;
	uint64_t bit = CAPABILITY_BIT(capability);
	switch (command) {
	case PR_CAP_AMBIENT_IS_SET:
		return (caps->ambient & bit) != 0;
	case PR_CAP_AMBIENT_RAISE:
		if (!(caps->permitted & caps->inheritable & bit) ||
		    (changed.securebits & SECBIT_NO_CAP_AMBIENT_RAISE))
			return -EPERM;
		caps->ambient |= bit;
		break;
	case PR_CAP_AMBIENT_LOWER:
		caps->ambient &= ~bit;
		break;
	case PR_CAP_AMBIENT_CLEAR_ALL:
		caps->ambient = 0;
		break;
	default:
		return -EINVAL;
	}
	return install_copy(task, &changed);
}

static int forbid_gain(struct task *task)
{
	struct creds changed = *task->creds;
	changed.no_new_privs = true;
	return install_copy(task, &changed);
}

long capabilities_prctl(struct task *task, int option, const uint64_t args[4])
{
	const struct creds *creds = task->creds;
	switch (option) {
	case PR_CAPBSET_READ:
		if (args[0] > CREDS_CAPABILITY_LAST)
			return -EINVAL;
		return (creds->caps.bounding & CAPABILITY_BIT(args[0])) != 0;
	case PR_CAPBSET_DROP:
		return drop_from_bounding_set(task, args[0]);
	case PR_GET_SECUREBITS:
		return creds->securebits;
	case PR_SET_SECUREBITS:
		return set_securebits(task, args[0]);
	case PR_GET_KEEPCAPS:
		return (creds->securebits & SECBIT_KEEP_CAPS) != 0;
	case PR_SET_KEEPCAPS:
		return set_keep_caps(task, args[0]);
	case PR_CAP_AMBIENT:
		return args[2] || args[3] ? -EINVAL : control_ambient_set(task, args[0], args[1]);
	case PR_GET_NO_NEW_PRIVS:
		return args[0] || args[1] || args[2] || args[3] ? -EINVAL : creds->no_new_privs;
	case PR_SET_NO_NEW_PRIVS:
		return args[0] != 1 || args[1] || args[2] || args[3] ? -EINVAL : forbid_gain(task);
	default:
		return -EINVAL;
	}
}
