/*
 * The stream in which files leave or enter a sandbox. CONTROL_EXPORT or CONTROL_IMPORT carries a request and
 * one end of a new SOCK_SEQPACKET pair, and gets no answer on its own connection. On the pair, the sender
 * puts a CONTROL_ENTRY for each file, directories before what they hold, and CONTROL_DATA with a regular
 * file's bytes. It ends with CONTROL_DONE. The Sentry answers an import with CONTROL_DONE too, and can end
 * either with CONTROL_FAILED. Each end checks all that the other says.
 */
#pragma once

#include <time.h>

#include "sentry/control_protocol.h"

enum {
	STREAM_CHUNK_MAX = 64 << 10,
	STREAM_ENTRIES_MAX = 1000000,
	STREAM_DEPTH_MAX = 128, /* names in a path */
	STREAM_PATH_MAX = 3072, /* its length, which leaves room for where it is put */
};

/* The path of the file or directory that was asked for. Every other path is relative to it. */
#define STREAM_TOP "."

enum change_kind { FILE_ADDED, FILE_MODIFIED, FILE_DELETED, CHANGE_KINDS };

struct stream_request {
	const char *path;  /* in the container */
	const char *name;  /* of an import: what the top is called, if `path` is a directory */
	bool changes_only; /* of the one writable overlay other than the root, whatever `path` is */
	bool detaches;     /* sends nothing, and calls overlay_detach there with `name` */
	bool with_data;
	int64_t since;      /* for changes, on CLOCK_REALTIME */
	uint64_t bytes_max; /* of all files together */
};

struct stream_entry {
	const char *path;
	const char *target; /* of a symbolic link, or "" */
	enum change_kind kind;
	int omitted; /* the negative errno for which its content is left out, or 0 */
	uint32_t mode;
	uint64_t size; /* its data is no longer */
	struct timespec modified;
};

/* The strings that are read point into the payload. -EBADMSG for one that is not well formed. */
void stream_put_request(struct buf *payload, const struct stream_request *request);
must_check int stream_get_request(struct buf *payload, struct stream_request *request);

/* A path that is read is STREAM_TOP, or names within the limits, none of them "", "." or "..". */
void stream_put_entry(struct buf *payload, const struct stream_entry *entry);
must_check int stream_get_entry(struct buf *payload, struct stream_entry *entry);

/* The path of a name in a directory, to be freed; or NULL. */
must_check char *stream_join(const char *directory, const char *name);

/* How many names a path has, and whether every name in that directory would be within the limits. */
size_t stream_depth(const char *path);
bool stream_can_descend(const char *path);

/* The last name of a path, to be freed; or NULL. It is "." for "/", "a/." and "..". */
must_check char *stream_last_name(const char *path);

/* Where a copy goes: a directory that must exist, and the name in it of the stream's top. */
struct stream_place {
	char *directory, *name;
};

/*
 * By cp's rules. `found` is the type of what is at `destination`, or 0. `name` is the last of the source, and
 * `mode` is the source's.
 */
must_check int stream_place_choose(struct stream_place *place, const char *destination, uint32_t found,
                                   const char *name, uint32_t mode);
void stream_place_free(struct stream_place *place);
#define auto_stream_place __attribute__((cleanup(stream_place_free)))

enum { STREAM_DRAFT_NAME_SIZE = 32 };

/* Either end writes a file under such a name of chance, and renames it once it is whole. */
void stream_name_draft(char name[STREAM_DRAFT_NAME_SIZE]);
