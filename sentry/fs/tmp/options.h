/* The text of tmpfs's mount options. */
#pragma once

#include "base/compiler.h"

struct tmp_options {
	uint64_t pages, inodes; /* 0 for no limit */
	uint32_t mode, uid, gid;
};

/* Overwrites the fields that `text` names. A size in percent is of `memory_bytes`. */
must_check int tmp_options_parse(const char *text, uint64_t memory_bytes, struct tmp_options *options);
