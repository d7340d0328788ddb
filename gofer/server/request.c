#include "gofer/server/request.h"

#include <limits.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "base/host.h"

static int check_name(const char *name)
{
	if (strchr(name, '/') || !strcmp(name, ".") || !strcmp(name, ".."))
		return -EINVAL;
	return strlen(name) > NAME_MAX ? -ENAMETOOLONG : 0;
}

const char *request_name_or_empty(struct request *request)
{
	const char *name = buf_get_string(&request->arguments);
	int result = check_name(name);
	if (result == 0)
		return name;
	buf_fail(&request->arguments, result);
	return "";
}

const char *request_name(struct request *request)
{
	const char *name = request_name_or_empty(request);
	if (!*name)
		buf_fail(&request->arguments, -EINVAL);
	return name;
}

static struct handle *refuse(struct request *request, int error)
{
	buf_fail(&request->arguments, error);
	return NULL;
}

static struct handle *read_handle(struct request *request, bool is_open_socket)
{
	auto_handle struct handle *handle =
		handle_find(&request->server->handles, buf_get_u64(&request->arguments));
	if (!handle || (handle->type == HANDLE_OPEN_SOCKET) != is_open_socket)
		return refuse(request, -EBADF);
	return take(handle);
}

struct handle *request_handle(struct request *request)
{
	return read_handle(request, false);
}

struct handle *request_socket(struct request *request)
{
	return read_handle(request, true);
}

struct handle *request_directory(struct request *request)
{
	auto_handle struct handle *handle = request_handle(request);
	if (handle && handle->type != S_IFDIR)
		return refuse(request, -ENOTDIR);
	return take(handle);
}

struct handle *request_target(struct request *request)
{
	auto_handle struct handle *base = request_handle(request);
	struct gofer_identity expected;
	buf_get(&request->arguments, &expected, sizeof(expected));
	const char *name = request_name_or_empty(request);
	if (request->arguments.error)
		return NULL;
	if (!*name)
		return take(base);

	auto_handle struct handle *child = NULL;
	struct gofer_attributes attributes;
	int result = handle_open_child(base, name, &attributes, &child);
	if (result < 0)
		return refuse(request, result == -ENOENT ? -ESTALE : result);
	if (!gofer_identity_equals(child->identity, expected))
		return refuse(request, -ESTALE);
	return take(child);
}

int request_reply_attributes(struct request *request, const struct handle *file)
{
	struct gofer_attributes attributes;
	int result = attributes_read(file->fd, "", &attributes);
	if (result == 0)
		buf_put(&request->reply, &attributes, sizeof(attributes));
	return result;
}

int request_reply_filled(struct request *request, long size)
{
	if (size < 0)
		return host_errno();
	request->reply.size += (size_t)size;
	return 0;
}

void server_undo_side_effects_of_ids(void)
{
	prctl(PR_SET_DUMPABLE, 0);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
}
