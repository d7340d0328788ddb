/* The requests that find files and read what is known about them. */
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/host.h"
#include "gofer/server/request.h"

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
	root->shares_ipc = server->config.shares_ipc && index > 0;
	root->public_only = server->config.public_only && server->config.public_only[index];
	buf_put(&request->reply, &attributes, sizeof(attributes));
	return handle_publish(root, &request->reply);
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

/* A procfs below a root would show the Gofer its own memory. Like all virtual filesystems, it has major 0. */
static bool is_safe_to_open(const struct handle *file)
{
	struct statfs host;
	if (file->type != S_IFREG)
		return false;
	return major(file->identity.device) != 0 ||
	       (fstatfs(file->fd, &host) == 0 && host.f_type != PROC_SUPER_MAGIC);
}

/* It goes by the descriptor whose type was checked, since the name may lead elsewhere by now. */
static int open_for_reply(struct request *request, const struct handle *file, int access)
{
	if (!is_safe_to_open(file))
		return -EACCES;
	request->reply_fd = handle_check_public(file, S_IROTH) ?: descriptor_reopen(file->fd, access);
	return MIN(request->reply_fd, 0);
}

int serve_open(struct request *request)
{
	auto_handle struct handle *file = request_target(request);
	uint32_t access = buf_get_u32(&request->arguments);
	if (request->arguments.error)
		return request->arguments.error;
	int result = access <= O_RDWR ? open_for_reply(request, file, (int)access) : -EINVAL;
	if (result == 0)
		result = request_reply_attributes(request, file);
	return result < 0 ? result : handle_publish(file, &request->reply);
}

int serve_hold(struct request *request)
{
	auto_handle struct handle *file = request_target(request);
	return file ? handle_publish(file, &request->reply) : request->arguments.error;
}

/* Examines a child. *child may start as a guess, and ends as its handle, or as NULL if it needs none. */
static int find_child(const struct handle *directory, const char *name, bool to_open,
                      struct gofer_attributes *attributes, struct handle **child)
{
	auto_handle struct handle *guess = take(*child);
	if (to_open)
		return handle_open_child(directory, name, attributes, child);
	int result =
		handle_check_public(directory, S_IXOTH) ?: attributes_read(directory->fd, name, attributes);
	if (result || !S_ISDIR(attributes->mode))
		return result;
	if (!guess || !gofer_identity_equals(guess->identity, attributes->identity))
		return handle_open_child(directory, name, attributes, child);
	*child = take(guess);
	return 0;
}

static void put_few_keys(struct buf *reply, const struct handle *file)
{
	char keys[256];
	long size = listxattr(file->proc_name, keys, sizeof(keys));
	if (size < 0)
		return;
	buf_put_u8(reply, 0);
	buf_put(reply, keys, (size_t)size);
}

/* Writes one step's results. *next is the directory that it reached, if it reached one. */
static int walk_step(struct request *request, const struct handle *directory, unsigned flags,
                     struct handle **next)
{
	bool to_open = flags & GOFER_WALK_OPEN;
	const char *name = request_name(request);
	auto_handle struct handle *child = handle_find(directory->table, buf_get_u64(&request->arguments));
	if (request->arguments.error)
		return request->arguments.error;
	struct gofer_attributes attributes;
	int result = find_child(directory, name, to_open, &attributes, &child);
	if (result)
		return result;

	buf_put(&request->reply, &attributes, sizeof(attributes));
	/* Opening here only saves a request: if it fails, the Sentry asks again and learns why. */
	bool opened = to_open && open_for_reply(request, child, O_RDONLY) == 0;
	if (S_ISDIR(attributes.mode) || opened)
		result = handle_publish(child, &request->reply);
	else
		buf_put_u64(&request->reply, 0);
	if (opened && (flags & GOFER_WALK_KEYS))
		put_few_keys(&request->reply, child);
	if (S_ISLNK(attributes.mode))
		return put_link_text(&request->reply, directory->fd, name);
	if (result == 0 && S_ISDIR(attributes.mode))
		*next = take(child);
	return result;
}

int serve_walk(struct request *request)
{
	auto_handle struct handle *directory = request_directory(request);
	uint8_t flags = buf_get_u8(&request->arguments);
	uint32_t count = buf_get_u32(&request->arguments);
	if (request->arguments.error)
		return request->arguments.error;
	int result = count <= GOFER_WALK_MAX ? request_reply_attributes(request, directory) : -EINVAL;
	if (result < 0)
		return result;
	for (uint32_t i = 0; i < count && directory; i++) {
		size_t step_start = request->reply.size;
		struct handle *next = NULL;
		buf_put_u32(&request->reply, 0);
		result = walk_step(request, directory, i == count - 1 ? flags : 0, &next);
		if (result < 0) {
			request->reply.size = step_start;
			buf_put_u32(&request->reply, (uint32_t)result);
		}
		handle_put(directory);
		directory = next;
	}
	return 0;
}

int serve_sync(struct request *request)
{
	auto_handle struct handle *file = request_handle(request);
	bool whole_filesystem = buf_get_u8(&request->arguments);
	if (request->arguments.error)
		return request->arguments.error;
	if (file->type != S_IFDIR && !is_safe_to_open(file))
		return -EINVAL;
	auto_close int fd = descriptor_reopen(file->fd, O_RDONLY);
	return fd < 0 ? fd : (int)host_result(whole_filesystem ? syncfs(fd) : fsync(fd));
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
		.blocks = host.f_blocks,
		.free_blocks = host.f_bfree,
		.available_blocks = host.f_bavail,
		.files = host.f_files,
		.free_files = host.f_ffree,
	};
	buf_put(&request->reply, &usage, sizeof(usage));
	return 0;
}
