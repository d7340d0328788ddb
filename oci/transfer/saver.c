#include "oci/transfer/saver.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/bytes.h"
#include "base/checked.h"
#include "base/host.h"
#include "oci/host/interrupts.h"
#include "oci/report.h"
#include "oci/transfer/folder.h"

enum { WARNINGS_MAX = 10, LINK_PATHS_BYTES_MAX = 16 << 20, SPOOLED_PATHS_BYTES_MAX = 256 << 20 };

#define LEADS_OUTSIDE "the link could lead outside"

struct saver {
	struct file_channel *channel;
	struct saving saving;
	struct folder folder;
	struct stream_place place;
	int opened; /* the place's directory */
	long skipped, lost;
	struct buf links; /* the paths of those that were saved */

	struct draft draft;
	uint64_t size, written; /* of the entry that came last */
	struct timespec modified;
};

static void skip(struct saver *saver, const char *path, const char *reason)
{
	if (++saver->skipped <= WARNINGS_MAX)
		log_warning("%.256s is left out: %s", path, reason);
}

/* Drops the draft, if there is one, and with it the rest of its data. */
static void lose(struct saver *saver, const char *path, int error)
{
	saver->lost++;
	skip(saver, path, strerror(-error));
	draft_release(&saver->draft);
}

/*
 * ".." may come only at the start, where it goes up through real directories. After a name, which may be
 * another link, it could go anywhere. Every other link passes this test too, so no chain of them leads out.
 */
static bool stays_inside(const char *path, const char *target)
{
	size_t levels = stream_depth(path);
	if (!levels-- || !*target || *target == '/')
		return false;
	for (size_t length; *target; target += length + !!target[length]) {
		length = strcspn(target, "/");
		if (length == 2 && !strncmp(target, "..", 2)) {
			if (!levels--)
				return false;
		} else if (length > 1 || (length && *target != '.')) {
			levels = 0;
		}
	}
	return true;
}

static int choose_place(struct saver *saver, uint32_t mode)
{
	const char *destination = saver->saving.destination;
	struct stat found;
	uint32_t type = stat(destination, &found) ? 0 : found.st_mode;
	/* The rename would replace the link itself, and that may be /dev/stdout. */
	if (!S_ISDIR(type) && !lstat(destination, &found) && S_ISLNK(found.st_mode))
		return refuse("cannot copy to %s: it is a link, and not to a folder", destination);
	int error = stream_place_choose(&saver->place, destination, type, saver->saving.name, mode);
	if (!error)
		saver->opened =
			(int)host_result(open(saver->place.directory, O_PATH | O_DIRECTORY | O_CLOEXEC));
	saver->folder.fd = saver->opened;
	return error || saver->opened < 0 ? fail(error ?: saver->opened, "cannot copy to %s", destination)
	                                  : 0;
}

static int make(struct saver *saver, const char *path, const struct stream_entry *entry)
{
	mode_t mode = entry->mode & ACCESSPERMS;
	if (S_ISDIR(entry->mode))
		return folder_make_directory(&saver->folder, path, mode | S_IRWXU);
	if (S_ISREG(entry->mode))
		return folder_draft_file(&saver->folder, path, mode | S_IRUSR, &saver->draft);
	if (S_ISLNK(entry->mode) && stays_inside(entry->path, entry->target))
		return saver->links.size < LINK_PATHS_BYTES_MAX
		               ? folder_draft_link(&saver->folder, path, entry->target, &saver->draft)
		               : -EMLINK;
	skip(saver, path, S_ISLNK(entry->mode) ? LEADS_OUTSIDE : "it is not a file, a folder or a link");
	saver->lost += !strcmp(entry->path, STREAM_TOP); /* it is all that was asked for */
	return 0;
}

/* A link that the folder held before has passed no test, and only now are all chains to it complete. */
static void remove_outward_links(struct saver *saver)
{
	while (buf_left(&saver->links)) {
		const char *path = buf_get_string(&saver->links);
		if (!folder_leads_outside(&saver->folder, path))
			continue;
		int error = folder_remove(&saver->folder, path);
		if (error)
			lose(saver, path, error);
		else
			skip(saver, path, LEADS_OUTSIDE);
	}
}

static int take_entry(struct saver *saver, const struct stream_entry *entry)
{
	if (entry->kind == FILE_DELETED)
		return 0;
	int error = saver->folder.fd < 0 ? choose_place(saver, entry->mode) : 0;
	if (error)
		return error;
	auto_free char *path = need(stream_join(saver->place.name ?: STREAM_TOP, entry->path));
	saver->size = entry->omitted ? 0 : entry->size;
	saver->modified = entry->modified;
	if (saver->size > saver->saving.bytes_max || (!S_ISDIR(entry->mode) && !strcmp(path, STREAM_TOP)))
		return file_channel_refuse(saver->channel);
	saver->saving.bytes_max -= saver->size;
	if (entry->omitted == -EOPNOTSUPP && strcmp(entry->path, STREAM_TOP) != 0)
		skip(saver, path, "it is a filesystem of the kernel's");
	else if ((error = entry->omitted ?: make(saver, path, entry)))
		lose(saver, path, error);
	return 0;
}

/* A run of zeroes becomes a hole. */
static int write_chunk(int fd, const uint8_t *bytes, size_t size)
{
	if (!bytes_are_zero(bytes, size))
		return host_write_all(fd, bytes, size);
	return lseek(fd, (off_t)size, SEEK_CUR) < 0 ? host_errno() : 0;
}

static int take_data(struct saver *saver, const struct buf *payload)
{
	if (payload->size > saver->size - saver->written)
		return file_channel_refuse(saver->channel);
	saver->written += payload->size;
	int error = saver->draft.fd < 0 ? 0 : write_chunk(saver->draft.fd, payload->data, payload->size);
	if (error)
		lose(saver, saver->draft.path, error);
	return 0;
}

static void finish_entry(struct saver *saver)
{
	struct draft *draft = &saver->draft;
	struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, saver->modified};
	int error = 0;
	bool is_file = draft->fd >= 0;
	/* NFS tells of a failed write only at the close. */
	if (is_file && (ftruncate(draft->fd, (off_t)saver->written) < 0 || futimens(draft->fd, times) < 0 ||
	                close(take_fd(&draft->fd)) < 0))
		error = host_errno();
	if (draft->path && (error = error ?: folder_publish(&saver->folder, draft)))
		lose(saver, draft->path, error);
	if (draft->path && !is_file)
		buf_put_string(&saver->links, draft->path);
	draft_release(draft);
	saver->size = saver->written = 0;
}

/* The folder may be the working folder, from which the Sentry still reads whatever the guest has moved. */
static int read_ahead(struct saver *saver)
{
	int file = folder_open_scratch(&saver->folder);
	uint64_t bytes_max;
	if (!checked_add(saver->saving.bytes_max, (uint64_t)SPOOLED_PATHS_BYTES_MAX, &bytes_max))
		bytes_max = UINT64_MAX;
	if (file < 0 || !file_channel_read_ahead(saver->channel, file, bytes_max))
		log_warning("there is no room to take all files first, so a moved one may be saved with the "
		            "content that took its place");
	return file;
}

long stream_save(struct file_channel *channel, struct saving saving)
{
	auto_interrupts sigset_t interrupts = interrupts_defer();
	channel->heeds_interrupts = true;
	signal(SIGXFSZ, SIG_IGN);
	signal(SIGPIPE, SIG_IGN);
	struct saver saver = {channel,
	                      saving,
	                      {saving.folder, saving.folder >= 0, saving.directories_max},
	                      .opened = -1,
	                      .links = buf_growing(SIZE_MAX),
	                      .draft = NO_DRAFT};
	auto_close int spool = saving.folder < 0 ? -1 : read_ahead(&saver);
	int error = 0;
	for (bool ended = false; !error && !ended;) {
		auto_message struct control_message message = {0};
		struct stream_entry entry;
		error = file_channel_receive(channel, &message, &entry);
		if (!error && message.type == CONTROL_DATA) {
			error = take_data(&saver, &message.payload);
		} else if (!error) {
			finish_entry(&saver);
			ended = message.type == CONTROL_DONE;
			error = ended ? 0 : take_entry(&saver, &entry);
		}
	}
	if (saver.links.error)
		error = fail(saver.links.error, "cannot check the links that were saved");
	else
		remove_outward_links(&saver);
	buf_free(&saver.links);
	if (saver.skipped > WARNINGS_MAX)
		log_warning("%ld more are left out", saver.skipped - WARNINGS_MAX);
	draft_release(&saver.draft);
	stream_place_free(&saver.place);
	host_close(&saver.opened);
	return error ?: saver.lost;
}
