/* The requests that make, remove and alter files. A read-only mount refuses each of them by itself. */
#include <fcntl.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/host.h"
#include "gofer/server/request.h"

/*
 * Creating a file under the guest's ids leaves no moment at which it has another owner. Where the host
 * refuses an id, as it does for an ordinary user, the file gets the Gofer's own.
 */
static void create_as(struct request *request, uint32_t uid, uint32_t gid)
{
	if (uid == request->file_uid && gid == request->file_gid)
		return;
	if (uid != request->file_uid) {
		setfsuid(request->server->own_uid);
		setfsuid(uid);
		request->file_uid = uid;
	}
	if (gid != request->file_gid) {
		setfsgid(request->server->own_gid);
		setfsgid(gid);
		request->file_gid = gid;
	}
	server_undo_side_effects_of_ids();
}

static int create_and_open(struct request *request, const struct handle *directory, const char *name,
                           const struct gofer_creation *creation)
{
	if (!S_ISREG(creation->mode) || creation->access > O_RDWR)
		return -EINVAL;
	int flags = (int)creation->access | O_CLOEXEC | (*name ? O_CREAT | O_EXCL : O_TMPFILE);
	request->reply_fd = openat(directory->fd, *name ? name : ".", flags, creation->mode & ALLPERMS);
	return request->reply_fd < 0 ? host_errno() : 0;
}

static int make_node(int directory, const char *name, uint32_t mode, const char *link_text)
{
	switch (mode & S_IFMT) {
	case S_IFDIR:
		return (int)host_result(mkdirat(directory, name, mode & ALLPERMS));
	case S_IFLNK:
		return (int)host_result(symlinkat(link_text, directory, name));
	case S_IFREG:
	case S_IFIFO:
	case S_IFSOCK:
		return (int)host_result(mknodat(directory, name, mode & (S_IFMT | ALLPERMS), 0));
	default:
		return -EPERM;
	}
}

/* The handle is O_PATH: keeping an open descriptor would keep the Sentry's locks and write access alive. */
static int reply_with_created(struct request *request, const struct handle *directory, const char *name)
{
	auto_handle struct handle *file = NULL;
	struct gofer_attributes attributes;
	int opened = request->reply_fd;
	int result = opened < 0 ? handle_open_child(directory, name, &attributes, &file)
	                        : handle_adopt(directory->table, descriptor_reopen(opened, O_PATH),
	                                       &attributes, &file);
	if (result < 0)
		return result;
	buf_put(&request->reply, &attributes, sizeof(attributes));
	return handle_publish(file, &request->reply);
}

int serve_create(struct request *request)
{
	auto_handle struct handle *directory = request_directory(request);
	const char *name = request_name_or_empty(request);
	struct gofer_creation creation;
	buf_get(&request->arguments, &creation, sizeof(creation));
	const char *link_text = buf_get_string(&request->arguments);
	if (request->arguments.error)
		return request->arguments.error;

	create_as(request, creation.uid, creation.gid);
	int result = creation.access == GOFER_NOT_OPENED
	                     ? make_node(directory->fd, name, creation.mode, link_text)
	                     : create_and_open(request, directory, name, &creation);
	if (result < 0)
		return result;
	result = reply_with_created(request, directory, name);
	/* A call that fails must leave no file behind. */
	if (result < 0 && *name)
		unlinkat(directory->fd, name, S_ISDIR(creation.mode) ? AT_REMOVEDIR : 0);
	return result;
}

int serve_link(struct request *request)
{
	auto_handle struct handle *file = request_target(request);
	auto_handle struct handle *directory = request_directory(request);
	const char *name = request_name(request);
	if (request->arguments.error)
		return request->arguments.error;
	if (linkat(AT_FDCWD, file->proc_name, directory->fd, name, AT_SYMLINK_FOLLOW) < 0)
		return host_errno();
	return request_reply_attributes(request, file);
}

static bool has_rights(const struct gofer_attributes *attributes, struct gofer_rights rights)
{
	return attributes->mode == rights.mode && attributes->uid == rights.uid &&
	       attributes->gid == rights.gid;
}

static int check_premise(const struct handle *directory, const char *name, struct buf *arguments)
{
	struct gofer_premise premise;
	struct gofer_attributes file, parent;
	buf_get(arguments, &premise, sizeof(premise));
	if (arguments->error)
		return arguments->error;
	bool holds = !handle_check_public(directory, S_IXOTH) &&
	             !attributes_read(directory->fd, name, &file) &&
	             !attributes_read(directory->fd, "", &parent) &&
	             gofer_identity_equals(file.identity, premise.identity) && file.links == premise.links &&
	             has_rights(&file, premise.file) && has_rights(&parent, premise.directory);
	return holds ? 0 : -ESTALE;
}

int serve_remove(struct request *request)
{
	auto_handle struct handle *directory = request_directory(request);
	const char *name = request_name(request);
	int flags = buf_get_u8(&request->arguments) ? AT_REMOVEDIR : 0;
	if (request->arguments.error)
		return request->arguments.error;
	int result = buf_left(&request->arguments) ? check_premise(directory, name, &request->arguments) : 0;
	return result ?: (int)host_result(unlinkat(directory->fd, name, flags));
}

int serve_rename(struct request *request)
{
	auto_handle struct handle *from = request_directory(request);
	const char *old_name = request_name(request);
	auto_handle struct handle *to = request_directory(request);
	const char *new_name = request_name(request);
	uint32_t flags = buf_get_u32(&request->arguments);
	if (request->arguments.error)
		return request->arguments.error;
	/* RENAME_WHITEOUT would make a device node. */
	if (flags & ~(uint32_t)(RENAME_NOREPLACE | RENAME_EXCHANGE))
		return -EINVAL;
	/* libc would use renameat when there are no flags, which is one more call for the filter to allow. */
	return (int)host_result(syscall(SYS_renameat2, from->fd, old_name, to->fd, new_name, flags));
}

int serve_change(struct request *request)
{
	auto_handle struct handle *file = request_target(request);
	struct gofer_change change;
	buf_get(&request->arguments, &change, sizeof(change));
	if (request->arguments.error)
		return request->arguments.error;
	if (change.mode != GOFER_UNCHANGED && file->type == S_IFLNK)
		return -EOPNOTSUPP;

	/* A chown that changes nothing still moves the time of change. */
	bool empty = change.mode == GOFER_UNCHANGED && change.accessed.nanoseconds == UTIME_OMIT &&
	             change.modified.nanoseconds == UTIME_OMIT;
	if ((empty || change.uid != GOFER_UNCHANGED || change.gid != GOFER_UNCHANGED) &&
	    fchownat(file->fd, "", change.uid, change.gid, AT_EMPTY_PATH) < 0)
		return host_errno();
	if (change.mode != GOFER_UNCHANGED &&
	    fchmodat(AT_FDCWD, file->proc_name, change.mode & ALLPERMS, 0) < 0)
		return host_errno();
	const struct timespec times[] = {{change.accessed.seconds, change.accessed.nanoseconds},
	                                 {change.modified.seconds, change.modified.nanoseconds}};
	if (utimensat(file->fd, "", times, AT_EMPTY_PATH) < 0)
		return host_errno();
	return request_reply_attributes(request, file);
}
