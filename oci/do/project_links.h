/*
 * The paths that `glacis do` is given, where they lie in the working folder. A project that nobody trusts
 * may ship a link under such a name as "out", and so choose what of the host's is shared or written.
 */
#pragma once

#include "base/compiler.h"

/* Refuses a flag's path that leaves the working folder through a link in it. Takes NULL for no path. */
must_check int project_links_check(const char *flag, const char *path);
