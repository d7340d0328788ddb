/* Paths as text, without a look at any filesystem. */
#pragma once

#include "base/compiler.h"

/* Whether `path` is `ancestor` or lies below it. Neither ends with a slash. */
static inline bool path_is_within(const char *path, const char *ancestor)
{
	size_t length = strlen(ancestor);
	return !strncmp(path, ancestor, length) && (!path[length] || path[length] == '/');
}
