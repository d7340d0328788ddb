/* The files that a guest of `glacis do` sees. */
#pragma once

#include "oci/cli.h"
#include "oci/config/config.h"

/* What became of the caller's working folder. */
struct working_folder {
	const char *path;     /* the same on both sides; NULL if it has none */
	const char *obstacle; /* why the guest does not get it, as a clause; or NULL */
	bool writes_through;  /* it is in a volume that can be written */
};

/* False in a home, or in a folder that belongs to the whole host. */
bool view_may_share_working_folder(void);

/* Fills in the root and the mounts, and the directory in which a program starts by default. */
must_check int view_describe(const struct invocation *invocation, struct config *config,
                             struct working_folder *folder);
