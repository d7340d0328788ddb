/* The requests that find files and read what is known about them. */
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/host.h"
#include "gofer/server/request.h"

/* What one getdents call returns grows at most this much when attributes replace its headers. */
enum { LIST_CHUNK = 4096, LIST_CHUNK_GROWTH = 6 };

int serve_attach(struct request *request)
{
	struct server *server = request->server;
	uint32_t index = buf_get_u32(&request->arguments);
	if (request->arguments.error || index >= server->config.root_count)
		return -EINVAL;

	auto_handle struct handle *root = NULL;
	struct gofer_attributes attributes;
	int fd = descriptor_reopen(server->config.roots[index], O_PATH);
	int result = handle_adopt(&server->handles, fd, &attributes, &root);
	if (result < 0)
		return result;
	result = handle_publish(root, &request->reply);
	buf_put(&request->reply, &attributes, sizeof(attributes));
	return result;
}

static int put_link_text(struct buf *reply, int fd, const char *name)
{
	char text[PATH_MAX];
	long length = host_result(readlinkat(fd, name, text, sizeof(text) - 1));
	if (length < 0)
		return (int)length;
	text[length] = '\0';
	buf_put_string(reply, text);
	return 0;
}

/* Writes one step's results. *next is the directory that it reached, if it reached one. */
static int walk_step(struct request *request, const struct handle *directory, struct handle **next)
{
	const char *name = request_name(request);
	auto_handle struct handle *child = handle_find(directory->table, buf_get_u64(&request->arguments));
	if (request->arguments.error)
		return request->arguments.error;
	struct gofer_attributes attributes;
	int result = attributes_read(directory->fd, name, &attributes);
	if (result < 0)
		return result;

	bool believed = child && gofer_identity_equals(child->identity, attributes.identity);
	if (S_ISDIR(attributes.mode) && !believed) {
		handle_put(take(child));
		result = handle_open_child(directory, name, &attributes, &child);
		if (result < 0)
			return result;
	}
	buf_put(&request->reply, &attributes, sizeof(attributes));
	if (S_ISLNK(attributes.mode))
		return put_link_text(&request->reply, directory->fd, name);
	if (!S_ISDIR(attributes.mode))
		return 0;
	if (believed)
		buf_put_u64(&request->reply, child->id);
	else
		result = handle_publish(child, &request->reply);
	if (result == 0)
		*next = take(child);
	return result;
}

int serve_walk(struct request *request)
{
	auto_handle struct handle *directory = request_directory(request);
	uint32_t count = buf_get_u32(&request->arguments);
	if (request->arguments.error)
		return request->arguments.error;
	if (count > GOFER_WALK_MAX)
		return -EINVAL;
	for (uint32_t i = 0; i < count && directory; i++) {
		size_t step_start = request->reply.size;
		struct handle *next = NULL;
		buf_put_u32(&request->reply, 0);
		int result = walk_step(request, directory, &next);
		if (result < 0) {
			request->reply.size = step_start;
			buf_put_u32(&request->reply, (uint32_t)result);
		}
		handle_put(directory);
		directory = next;
	}
	return 0;
}

static void put_entry(struct buf *reply, const struct handle *directory, const struct dirent64 *entry)
{
	if (!strcmp(entry->d_name, ".") || !strcmp(entry->d_name, ".."))
		return;
	struct gofer_attributes attributes = {.identity = {directory->identity.device, entry->d_ino},
	                                      .mode = (uint32_t)DTTOIF(entry->d_type)};
	if (attributes_read(directory->fd, entry->d_name, &attributes) == -ENOENT)
		return;
	buf_put(reply, &attributes, sizeof(attributes));
	buf_put_string(reply, entry->d_name);
}

int serve_list(struct request *request)
{
	auto_handle struct handle *directory = request_directory(request);
	off_t position = (off_t)buf_get_u64(&request->arguments);
	if (request->arguments.error)
		return request->arguments.error;
	auto_close int fd = descriptor_reopen(directory->fd, O_RDONLY | O_DIRECTORY);
	if (fd < 0)
		return fd;
	if (position && lseek(fd, position, SEEK_SET) < 0)
		return host_errno();

	struct buf *reply = &request->reply;
	uint8_t *header = buf_put_space(reply, sizeof(position) + 1);
	long size = 1;
	while (size > 0 && reply->capacity - reply->size >= (size_t)LIST_CHUNK * LIST_CHUNK_GROWTH) {
		_Alignas(struct dirent64) char chunk[LIST_CHUNK + sizeof(struct dirent64)];
		size = host_result(getdents64(fd, chunk, LIST_CHUNK));
		for (long at = 0; at < size;) {
			const struct dirent64 *entry = (const void *)(chunk + at);
			put_entry(reply, directory, entry);
			position = entry->d_off;
			at += entry->d_reclen;
		}
	}
	memcpy(header, &position, sizeof(position));
	header[sizeof(position)] = size > 0;
	return size < 0 ? (int)size : 0;
}

int serve_sync(struct request *request)
{
	auto_handle struct handle *directory = request_directory(request);
	if (!directory)
		return request->arguments.error;
	auto_close int fd = descriptor_reopen(directory->fd, O_RDONLY | O_DIRECTORY);
	return fd < 0 ? fd : (int)host_result(fsync(fd));
}

int serve_stat(struct request *request)
{
	auto_handle struct handle *file = request_target(request);
	return file ? request_reply_attributes(request, file) : request->arguments.error;
}

int serve_read_link(struct request *request)
{
	auto_handle struct handle *file = request_target(request);
	return file ? put_link_text(&request->reply, file->fd, "") : request->arguments.error;
}

int serve_statfs(struct request *request)
{
	auto_handle struct handle *file = request_target(request);
	if (!file)
		return request->arguments.error;
	struct statfs host;
	if (fstatfs(file->fd, &host) < 0)
		return host_errno();
	struct gofer_usage usage = {
		.type = (uint64_t)host.f_type,
		.block_size = (uint64_t)host.f_bsize,
		.name_max = (uint64_t)host.f_namelen,
		.blocks = host.f_blocks,
		.free_blocks = host.f_bfree,
		.available_blocks = host.f_bavail,
		.files = host.f_files,
		.free_files = host.f_ffree,
	};
	buf_put(&request->reply, &usage, sizeof(usage));
	return 0;
}

/* A procfs below a root would show the Gofer its own memory. Like all virtual filesystems, it has major 0. */
static bool is_safe_to_open(const struct handle *file)
{
	struct statfs host;
	if (file->type != S_IFREG)
		return false;
	return major(file->identity.device) != 0 ||
	       (fstatfs(file->fd, &host) == 0 && host.f_type != PROC_SUPER_MAGIC);
}

int serve_open(struct request *request)
{
	auto_handle struct handle *file = request_target(request);
	uint32_t access = buf_get_u32(&request->arguments);
	if (request->arguments.error)
		return request->arguments.error;
	if (access > O_RDWR)
		return -EINVAL;
	if (!is_safe_to_open(file))
		return -EACCES;
	/* By the descriptor whose type was checked, since the name may lead elsewhere by now. */
	request->reply_fd = descriptor_reopen(file->fd, (int)access);
	if (request->reply_fd < 0)
		return request->reply_fd;
	int result = request_reply_attributes(request, file);
	if (result < 0 || file->id)
		return result;
	return handle_publish(file, &request->reply);
}
