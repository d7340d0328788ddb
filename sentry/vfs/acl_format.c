#include "sentry/vfs/acl_format.h"

#include <linux/posix_acl.h>

#include "sentry/abi/file.h"
#include "sentry/identity/creds.h"
#include "sentry/vfs/inode.h"

enum { OWNER_SHIFT = 6, GROUP_SHIFT = 3, HEADER_SIZE = sizeof(uint32_t) };
enum { TAGS_OF_MODE = ACL_USER_OBJ | ACL_GROUP_OBJ | ACL_OTHER, NAMED_TAGS = ACL_USER | ACL_GROUP };

bool acl_is_name(const char *name)
{
	return !strcmp(name, XATTR_ACCESS_ACL) || !strcmp(name, XATTR_DEFAULT_ACL);
}

static bool next_entry(struct buf *list, struct abi_acl_entry *entry)
{
	if (!list->position)
		buf_get_u32(list);
	buf_get(list, entry, sizeof(*entry));
	return !list->error;
}

static unsigned tags_in(struct buf list)
{
	unsigned tags = 0;
	for (struct abi_acl_entry entry; next_entry(&list, &entry);)
		tags |= entry.tag;
	return tags;
}

/* Tags are single bits, which rise along the list. Only those that name someone repeat. */
static bool may_follow(struct abi_acl_entry entry, uint16_t last_tag)
{
	if (__builtin_popcount(entry.tag) != 1 || entry.tag > ACL_OTHER || entry.rights > S_IRWXO)
		return false;
	return entry.tag & NAMED_TAGS ? entry.tag >= last_tag && entry.id != CREDS_NO_ID
	                              : entry.tag > last_tag;
}

int acl_validate(struct buf list)
{
	if (!list.size)
		return 0;
	unsigned tags = tags_in(list);
	if (buf_get_u32(&list) != ABI_ACL_VERSION)
		return list.error ? -EINVAL : -EOPNOTSUPP;
	if (buf_left(&list) % sizeof(struct abi_acl_entry))
		return -EINVAL;
	uint16_t last_tag = 0;
	for (struct abi_acl_entry entry; next_entry(&list, &entry); last_tag = entry.tag)
		if (!may_follow(entry, last_tag))
			return -EINVAL;
	unsigned needed = tags & NAMED_TAGS ? TAGS_OF_MODE | ACL_MASK : TAGS_OF_MODE;
	return !tags || (tags & needed) == needed ? 0 : -EINVAL;
}

bool acl_is_empty(struct buf list)
{
	return list.size <= HEADER_SIZE;
}

bool acl_is_minimal(struct buf list)
{
	return !(tags_in(list) & ~(unsigned)TAGS_OF_MODE);
}

/* Where in the mode an entry's rights stand, or -1. */
static int shift_of(uint16_t tag, unsigned all_tags)
{
	if (tag == (all_tags & ACL_MASK ? ACL_MASK : ACL_GROUP_OBJ))
		return GROUP_SHIFT;
	return tag == ACL_USER_OBJ ? OWNER_SHIFT : tag == ACL_OTHER ? 0 : -1;
}

uint32_t acl_mode(struct buf list)
{
	unsigned tags = tags_in(list);
	uint32_t mode = 0;
	for (struct abi_acl_entry entry; next_entry(&list, &entry);) {
		int shift = shift_of(entry.tag, tags);
		if (shift >= 0)
			mode |= (uint32_t)(entry.rights & S_IRWXO) << shift;
	}
	return mode;
}

void acl_show_mode(struct buf *value, size_t start, uint32_t mode)
{
	if (value->error || value->size <= start)
		return;
	uint8_t *bytes = value->data + start;
	struct buf list = buf_reading(bytes, value->size - start);
	unsigned tags = tags_in(list);
	for (struct abi_acl_entry entry; next_entry(&list, &entry);) {
		int shift = shift_of(entry.tag, tags);
		if (shift < 0)
			continue;
		entry.rights = (mode >> shift) & S_IRWXO;
		memcpy(bytes + list.position - sizeof(entry), &entry, sizeof(entry));
	}
}

static bool covers(uint32_t rights, int access)
{
	return !((uint32_t)access & ~rights);
}

bool acl_grants(struct buf list, const struct attributes *file, const struct creds *creds, int access)
{
	uint32_t mask = file->mode >> GROUP_SHIFT;
	bool is_member = false;
	for (struct abi_acl_entry entry; next_entry(&list, &entry);) {
		if (entry.tag == ACL_USER && entry.id == creds->uid.fs)
			return covers(entry.rights & mask, access);
		if ((entry.tag != ACL_GROUP_OBJ && entry.tag != ACL_GROUP) ||
		    !creds_in_group(creds, entry.tag == ACL_GROUP ? entry.id : file->gid))
			continue;
		if (covers(entry.rights & mask, access))
			return true;
		is_member = true;
	}
	return !is_member && covers(file->mode, access);
}
