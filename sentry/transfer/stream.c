#include "sentry/transfer/stream.h"

#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/host.h"

enum { REQUEST_CHANGES_ONLY = 1, REQUEST_DETACHES = 2 };

void stream_put_request(struct buf *payload, const struct stream_request *request)
{
	buf_put_u8(payload, (request->changes_only ? REQUEST_CHANGES_ONLY : 0) |
	                            (request->detaches ? REQUEST_DETACHES : 0));
	buf_put_u8(payload, request->with_data);
	buf_put_u64(payload, (uint64_t)request->since);
	buf_put_u64(payload, request->bytes_max);
	buf_put_string(payload, request->path);
	buf_put_string(payload, request->name ?: "");
}

int stream_get_request(struct buf *payload, struct stream_request *request)
{
	uint8_t flags = buf_get_u8(payload);
	request->changes_only = flags & REQUEST_CHANGES_ONLY;
	request->detaches = flags & REQUEST_DETACHES;
	request->with_data = buf_get_u8(payload);
	request->since = (int64_t)buf_get_u64(payload);
	request->bytes_max = buf_get_u64(payload);
	request->path = buf_get_string(payload);
	request->name = buf_get_string(payload);
	return payload->error || strlen(request->path) >= PATH_MAX ? -EBADMSG : 0;
}

void stream_put_entry(struct buf *payload, const struct stream_entry *entry)
{
	buf_put_u8(payload, (uint8_t)entry->kind);
	buf_put_u8(payload, (uint8_t)-entry->omitted);
	buf_put_u32(payload, entry->mode);
	buf_put_u64(payload, entry->size);
	buf_put_u64(payload, (uint64_t)entry->modified.tv_sec);
	buf_put_u32(payload, (uint32_t)entry->modified.tv_nsec);
	buf_put_string(payload, entry->path);
	buf_put_string(payload, entry->target ?: "");
}

static bool is_dots(const char *name, size_t length)
{
	return length <= 2 && strspn(name, ".") >= length;
}

static bool is_plain_path(const char *path)
{
	if (strlen(path) > STREAM_PATH_MAX || stream_depth(path) > STREAM_DEPTH_MAX)
		return false;
	for (size_t length;; path += length + 1) {
		length = strcspn(path, "/");
		if (length > NAME_MAX || is_dots(path, length))
			return false;
		if (!path[length])
			return true;
	}
}

int stream_get_entry(struct buf *payload, struct stream_entry *entry)
{
	entry->kind = buf_get_u8(payload);
	entry->omitted = -buf_get_u8(payload);
	entry->mode = buf_get_u32(payload);
	entry->size = buf_get_u64(payload);
	entry->modified.tv_sec = (time_t)buf_get_u64(payload);
	entry->modified.tv_nsec = buf_get_u32(payload) % NS_PER_SECOND;
	entry->path = buf_get_string(payload);
	entry->target = buf_get_string(payload);
	if (payload->error || entry->kind >= CHANGE_KINDS || strlen(entry->target) >= PATH_MAX)
		return -EBADMSG;
	return !strcmp(entry->path, STREAM_TOP) || is_plain_path(entry->path) ? 0 : -EBADMSG;
}

char *stream_join(const char *directory, const char *name)
{
	if (!strcmp(name, STREAM_TOP))
		return alloc_string(directory);
	return strcmp(directory, STREAM_TOP) ? alloc_printf("%s/%s", directory, name) : alloc_string(name);
}

size_t stream_depth(const char *path)
{
	size_t depth = strcmp(path, STREAM_TOP) != 0;
	for (; *path; path++)
		depth += *path == '/';
	return depth;
}

bool stream_can_descend(const char *path)
{
	return stream_depth(path) < STREAM_DEPTH_MAX && strlen(path) + 1 + NAME_MAX <= STREAM_PATH_MAX;
}

/* Returns the length of the last name, which slashes may follow. */
static size_t find_last_name(const char *path, size_t *start)
{
	size_t end = strlen(path);
	while (end && path[end - 1] == '/')
		end--;
	for (*start = end; *start && path[*start - 1] != '/';)
		--*start;
	return end - *start;
}

char *stream_last_name(const char *path)
{
	size_t start, length = find_last_name(path, &start);
	return is_dots(path + start, length) ? alloc_string(STREAM_TOP)
	                                     : alloc_substring(path + start, length);
}

int stream_place_choose(struct stream_place *place, const char *destination, uint32_t found, const char *name,
                        uint32_t mode)
{
	size_t start, length = find_last_name(destination, &start);
	if (S_ISDIR(found)) {
		*place = (struct stream_place){alloc_string(destination), alloc_string(name)};
	} else {
		if (S_ISDIR(mode) ? found != 0 : destination[start + length] == '/')
			return -ENOTDIR;
		*place =
			(struct stream_place){start ? alloc_substring(destination, start) : alloc_string("."),
		                              stream_last_name(destination)};
	}
	return place->directory && place->name ? 0 : -ENOMEM;
}

void stream_place_free(struct stream_place *place)
{
	alloc_free(take(place->directory));
	alloc_free(take(place->name));
}

void stream_name_draft(char name[STREAM_DRAFT_NAME_SIZE])
{
	uint64_t chance;
	host_random(&chance, sizeof(chance));
	snprintf(name, STREAM_DRAFT_NAME_SIZE, ".glacis-%016" PRIx64, chance);
}
