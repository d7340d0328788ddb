/*
 * POSIX access control lists, in the bytes of their extended attributes. A list from the host or from an
 * image was never checked, so these functions take any bytes.
 *
 * Three entries of an access list mirror the mode: the owner's, the mask, and the others'. Where the two
 * differ the mode is right, so chmod need not rewrite the list.
 */
#pragma once

#include "base/buf.h"

#define XATTR_ACCESS_ACL "system.posix_acl_access"
#define XATTR_DEFAULT_ACL "system.posix_acl_default"

struct attributes;
struct creds;

bool acl_is_name(const char *name);

/* 0, or Linux's errno for a list that may not be set. An empty one is valid, and means none. */
must_check int acl_validate(struct buf list);

bool acl_is_empty(struct buf list);

/* Whether it has no entries beyond those of a mode. */
bool acl_is_minimal(struct buf list);

/* The nine permission bits that it stands for. */
uint32_t acl_mode(struct buf list);

/* Writes those of `mode` into the list that starts at `start` and fills the rest of `value`. */
void acl_show_mode(struct buf *value, size_t start, uint32_t mode);

/* Whether it gives `access` to someone who does not own the file. */
bool acl_grants(struct buf list, const struct attributes *file, const struct creds *creds, int access);
