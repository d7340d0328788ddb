/*
 * Unix sockets that processes outside the sandbox share. Each stays here, and only bytes cross: a Sentry that
 * held one could take any descriptor that its peer sends, and could name other sockets in its messages. What
 * it gets instead is an epoll instance, which tells whether the socket is ready and nothing else.
 */
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/host.h"
#include "gofer/server/request.h"

/* The Gofer is the first process of its PID namespace. */
enum { OWN_PID = 1 };

static struct gofer_ids request_ids(struct request *request)
{
	struct gofer_ids ids;
	buf_get(&request->arguments, &ids, sizeof(ids));
	return ids;
}

/* libc's wrappers would change every thread. An id that the host refuses leaves the thread's as it is. */
static void set_effective_ids(uint32_t uid, uint32_t gid)
{
	syscall(SYS_setresgid, GOFER_UNCHANGED, gid, GOFER_UNCHANGED);
	syscall(SYS_setresuid, GOFER_UNCHANGED, uid, GOFER_UNCHANGED);
	server_undo_side_effects_of_ids();
}

static void act_as_self(struct request *request)
{
	request->file_uid = request->server->own_uid;
	request->file_gid = request->server->own_gid;
	set_effective_ids(request->file_uid, request->file_gid);
}

/* A server may trust its client by the ids that the host reports, so those must not be the Gofer's. */
static void act_as(struct request *request, struct gofer_ids ids)
{
	act_as_self(request);
	set_effective_ids(ids.uid, ids.gid);
}

/* Takes `fd`, which may be a negative errno instead. */
static int adopt_socket(struct request *request, int fd, struct handle **out)
{
	struct gofer_attributes unused;
	int result = handle_adopt(&request->server->handles, fd, &unused, out);
	if (result < 0)
		return result;
	(*out)->type = HANDLE_OPEN_SOCKET;
	request->reply_fd = epoll_create1(EPOLL_CLOEXEC);
	struct epoll_event wanted = {.events = EPOLLIN | EPOLLOUT | EPOLLRDHUP};
	if (request->reply_fd < 0)
		return host_errno();
	return (int)host_result(epoll_ctl(request->reply_fd, EPOLL_CTL_ADD, (*out)->fd, &wanted));
}

static int open_socket(struct request *request, const struct handle *place, uint32_t type,
                       struct handle **out)
{
	if (!place->shares_ipc)
		return -EOPNOTSUPP;
	if (type != SOCK_STREAM && type != SOCK_SEQPACKET && type != SOCK_DGRAM)
		return -EINVAL;
	int fd = (int)host_result(socket(AF_UNIX, (int)type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
	return adopt_socket(request, fd, out);
}

static int reply_socket(struct request *request, struct handle *opened)
{
	struct ucred peer = {.uid = GOFER_UNCHANGED, .gid = GOFER_UNCHANGED};
	if (getsockopt(opened->fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) < 0)
		return host_errno();
	buf_put(&request->reply, &(struct gofer_ids){peer.uid, peer.gid}, sizeof(struct gofer_ids));
	return handle_publish(opened, &request->reply);
}

/* The name gets the mode of the socket's own inode, and the address leads through a handle and no link. */
static int bind_in(struct request *request, const struct handle *opened, const struct handle *directory,
                   const char *name, const struct gofer_creation *creation)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	struct buf path = buf_over(address.sun_path, sizeof(address.sun_path) - 1);
	buf_printf(&path, "%s/%s", directory->proc_name, name);
	if (path.error)
		return -EOPNOTSUPP;
	if (fchmodat(AT_FDCWD, opened->proc_name, creation->mode & ACCESSPERMS, 0) < 0)
		return host_errno();
	act_as(request, (struct gofer_ids){creation->uid, creation->gid});
	int result = (int)host_result(bind(opened->fd, (struct sockaddr *)&address, sizeof(address)));
	act_as_self(request);
	return result == -EADDRINUSE ? -EEXIST : result;
}

int serve_bind(struct request *request)
{
	auto_handle struct handle *directory = request_directory(request);
	const char *name = request_name(request);
	struct gofer_creation creation;
	buf_get(&request->arguments, &creation, sizeof(creation));
	uint32_t type = buf_get_u32(&request->arguments);
	if (request->arguments.error)
		return request->arguments.error;

	auto_handle struct handle *opened = NULL;
	auto_handle struct handle *file = NULL;
	struct gofer_attributes attributes;
	int result = open_socket(request, directory, type, &opened);
	result = result ?: bind_in(request, opened, directory, name, &creation);
	if (result < 0)
		return result;
	result = handle_open_child(directory, name, &attributes, &file);
	if (result == 0) {
		buf_put(&request->reply, &attributes, sizeof(attributes));
		result = handle_publish(file, &request->reply) ?: reply_socket(request, opened);
	}
	if (result < 0)
		unlinkat(directory->fd, name, 0);
	return result;
}

int serve_connect(struct request *request)
{
	auto_handle struct handle *file = request_target(request);
	struct gofer_ids ids = request_ids(request);
	uint32_t type = buf_get_u32(&request->arguments);
	if (request->arguments.error)
		return request->arguments.error;

	auto_handle struct handle *opened = NULL;
	int result = file->type == S_IFSOCK ? open_socket(request, file, type, &opened) : -ECONNREFUSED;
	if (result < 0)
		return result;
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	memcpy(address.sun_path, file->proc_name, sizeof(file->proc_name));
	act_as(request, ids);
	result = (int)host_result(connect(opened->fd, (struct sockaddr *)&address, sizeof(address)));
	act_as_self(request);
	return result ?: reply_socket(request, opened);
}

int serve_listen(struct request *request)
{
	auto_handle struct handle *listener = request_socket(request);
	struct gofer_ids ids = request_ids(request);
	int backlog = (int)buf_get_u32(&request->arguments);
	if (request->arguments.error)
		return request->arguments.error;
	act_as(request, ids);
	int result = (int)host_result(listen(listener->fd, backlog));
	act_as_self(request);
	return result;
}

int serve_accept(struct request *request)
{
	auto_handle struct handle *listener = request_socket(request);
	if (!listener)
		return request->arguments.error;
	auto_handle struct handle *opened = NULL;
	int fd = (int)host_result(accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK));
	return adopt_socket(request, fd, &opened) ?: reply_socket(request, opened);
}

/* A receiver that asks for credentials would otherwise be told the Gofer's real ids. */
static long send_as(int fd, struct gofer_ids ids, struct iovec bytes)
{
	struct ucred sender = {OWN_PID, ids.uid, ids.gid};
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(sender))];
	} control = {.header = {CMSG_LEN(sizeof(sender)), SOL_SOCKET, SCM_CREDENTIALS}};
	memcpy(CMSG_DATA(&control.header), &sender, sizeof(sender));
	struct msghdr packet = {NULL, 0, &bytes, 1, &control, sizeof(control), 0};
	return host_result(sendmsg(fd, &packet, MSG_DONTWAIT | MSG_NOSIGNAL));
}

int serve_send(struct request *request)
{
	auto_handle struct handle *opened = request_socket(request);
	struct gofer_ids ids = request_ids(request);
	size_t size = buf_left(&request->arguments);
	struct iovec bytes = {(void *)buf_get_view(&request->arguments, size), size};
	if (request->arguments.error)
		return request->arguments.error;
	const struct server *server = request->server;
	long count = send_as(opened->fd, ids, bytes);
	if (count == -EINVAL) /* the user namespace does not map those ids */
		count = send_as(opened->fd, (struct gofer_ids){server->own_uid, server->own_gid}, bytes);
	buf_put_u32(&request->reply, (uint32_t)count);
	return (int)MIN(count, 0);
}

/* With no room for control messages, the host closes any descriptor that comes. */
int serve_receive(struct request *request)
{
	auto_handle struct handle *opened = request_socket(request);
	if (!opened)
		return request->arguments.error;
	struct buf *reply = &request->reply;
	struct gofer_sender *sender = buf_put_space(reply, sizeof(*sender));
	struct iovec bytes = {reply->data + reply->size, GOFER_SOCKET_DATA_MAX};
	struct msghdr packet = {sender->address, sizeof(sender->address), &bytes, 1, NULL, 0, 0};
	return request_reply_filled(request, recvmsg(opened->fd, &packet, MSG_DONTWAIT));
}

int serve_shutdown(struct request *request)
{
	auto_handle struct handle *opened = request_socket(request);
	int how = (int)buf_get_u32(&request->arguments);
	return request->arguments.error ?: (int)host_result(shutdown(opened->fd, how));
}

int serve_close(struct request *request)
{
	auto_handle struct handle *opened = request_socket(request);
	if (opened)
		handle_release(opened->table, opened->id);
	return request->arguments.error;
}
