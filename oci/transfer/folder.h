/*
 * Puts files below a folder of the host, by names that a guest chose. No link is followed, and the last step
 * of each change is one rename, so that no name ever has a part of its new content. These are silent.
 */
#pragma once

#include <sys/types.h>

#include "sentry/transfer/stream.h"

struct folder {
	int fd;
	bool keeps_backups;      /* what is in the way becomes NAME.~N~; else only a file replaces a file */
	size_t directories_left; /* to make, since one path can name many. Then -EDQUOT */
};

/* A file or a link that has a name of chance, beside where it will be. */
struct draft {
	int parent, fd;
	char name[STREAM_DRAFT_NAME_SIZE];
	char *path;
};

#define NO_DRAFT ((struct draft){.parent = -1, .fd = -1})

/* A path is names without "..", or ".". Directories that are missing of it are made. */
must_check int folder_make_directory(struct folder *folder, const char *path, mode_t mode);

/* These begin a draft. The first leaves draft->fd open for writing. */
must_check int folder_draft_file(struct folder *folder, const char *path, mode_t mode, struct draft *draft);
must_check int folder_draft_link(struct folder *folder, const char *path, const char *target,
                                 struct draft *draft);

/* Returns a file on its disk that has no name. */
must_check int folder_open_scratch(const struct folder *folder);

must_check int folder_publish(const struct folder *folder, struct draft *draft);

/* Removes the file unless it was published, and leaves NO_DRAFT. */
void draft_release(struct draft *draft);

/* Whether following the links at `path` leaves the folder, or the host cannot tell. */
bool folder_leads_outside(const struct folder *folder, const char *path);

must_check int folder_remove(struct folder *folder, const char *path);
