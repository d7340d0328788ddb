/* The host's home folders, which `glacis do` never shows unless a volume names one. */
#pragma once

#include "oci/arena.h"

/* Those of the caller, of root and of the people in /etc/passwd, without links. The list ends with NULL. */
const char *const *homes_find(struct arena *owner);

/* Whether the working folder, at this path without links, is one of those or lies right below /home. */
bool homes_include_working_folder(const char *const *homes, const char *path);
