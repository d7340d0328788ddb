#include "sentry/vfs/filesystem.h"

#include <sys/sysmacros.h>

#include "base/alloc.h"

/* Above the minors that a host gives its own filesystems, which a guest can see on volumes. */
enum { FIRST_DEVICE_MINOR = 1 << 16 };

static uint32_t last_minor;
static struct tree by_minor;

uint32_t filesystem_last_minor(void)
{
	return last_minor;
}

void filesystem_set_last_minor(uint32_t last)
{
	last_minor = last;
}

static void take_minor(struct filesystem *filesystem, uint32_t number)
{
	filesystem->device = makedev(0, number);
	tree_remove(&by_minor, &filesystem->by_minor);
	tree_insert(&by_minor, &filesystem->by_minor, number);
}

void filesystem_restore_device(struct filesystem *filesystem, uint64_t device)
{
	uint32_t number = minor(device);
	if (major(device) == 0 && number >= FIRST_DEVICE_MINOR && number <= FILESYSTEM_MINOR_MAX &&
	    !tree_find(&by_minor, number))
		take_minor(filesystem, number);
}

void filesystem_init(struct filesystem *filesystem, const struct filesystem_ops *ops)
{
	*filesystem = (struct filesystem){.ops = ops, .cache_limit = FILESYSTEM_CACHED_NAMES};
	ref_init(&filesystem->ref);
	do
		last_minor = MAX(last_minor % FILESYSTEM_MINOR_MAX + 1, FIRST_DEVICE_MINOR);
	while (tree_find(&by_minor, last_minor));
	take_minor(filesystem, last_minor);
}

struct filesystem *filesystem_get(struct filesystem *filesystem)
{
	ref_get(&filesystem->ref);
	return filesystem;
}

void filesystem_put(struct filesystem *filesystem)
{
	if (!filesystem || !ref_put(&filesystem->ref))
		return;
	tree_remove(&by_minor, &filesystem->by_minor);
	timer_cancel(&filesystem->shedding);
	hash_clear(&filesystem->names);
	alloc_free(filesystem->options);
	filesystem->ops->release(filesystem);
}

uint64_t filesystem_next_number(struct filesystem *filesystem)
{
	return ++filesystem->last_number;
}
