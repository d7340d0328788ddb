#include "oci/transfer/copy.h"

#include <fcntl.h>
#include <fts.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/host.h"
#include "oci/report.h"
#include "oci/transfer/detach.h"
#include "oci/transfer/saver.h"

/* A guest decides how much there is to copy, and must not fill the disk with it. */
static int measure_room(const char *destination, uint64_t *bytes)
{
	auto_stream_place struct stream_place place = {0};
	struct statvfs disk;
	int error = stream_place_choose(&place, destination, 0, "", S_IFDIR);
	if (!error && statvfs(destination, &disk) < 0 && statvfs(place.directory, &disk) < 0)
		error = host_errno();
	if (error)
		return fail(error, "cannot copy to %s", destination);
	*bytes = disk.f_bavail / 2 * disk.f_frsize;
	return 0;
}

int copy_out(int control, const char *source, const char *destination, const char *working_folder)
{
	auto_free char *purpose = need(alloc_printf("cannot copy %s out of the container", source));
	auto_free char *name = need(stream_last_name(source));
	auto_file_channel struct file_channel channel = NO_FILE_CHANNEL(purpose);
	struct stream_request request = {.path = source, .with_data = true};
	int error = measure_room(destination, &request.bytes_max);
	if (!error && working_folder)
		error = detach_from_host(control, working_folder, destination, name, false);
	error = error ?: file_channel_open(&channel, control, CONTROL_EXPORT, &request);
	struct saving saving = {-1, destination, name, request.bytes_max, STREAM_ENTRIES_MAX};
	long lost = error ?: stream_save(&channel, saving);
	return lost > 0 ? refuse("cannot copy %ld of the files", lost) : (int)lost;
}

static int send_data(struct file_channel *channel, int fd, const char *path)
{
	auto_free void *chunk = need(alloc_bytes(STREAM_CHUNK_MAX));
	for (;;) {
		long count = read(fd, chunk, STREAM_CHUNK_MAX);
		if (count <= 0)
			return count ? fail_host("cannot read %s", path) : 0;
		int error = file_channel_send(channel, CONTROL_DATA, buf_reading(chunk, (size_t)count));
		if (error)
			return error;
	}
}

/* fts works in the file's own directory, and has checked that it entered no link on the way there. */
static int send_file(struct file_channel *channel, const FTSENT *file, const char *path)
{
	const struct stat *status = file->fts_statp;
	char target[PATH_MAX] = "";
	int flags = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC | (file->fts_level ? O_NOFOLLOW : 0);
	auto_close int fd = file->fts_info == FTS_F ? open(file->fts_accpath, flags) : -1;
	if ((file->fts_info == FTS_F && fd < 0) ||
	    (file->fts_info == FTS_SL && readlink(file->fts_accpath, target, sizeof(target) - 1) < 0))
		return fail_host("cannot read %s", file->fts_path);
	auto_buf struct buf payload = buf_growing(CONTROL_PAYLOAD_MAX);
	stream_put_entry(&payload, &(struct stream_entry){path, target, .mode = status->st_mode,
	                                                  .size = (uint64_t)status->st_size,
	                                                  .modified = status->st_mtim});
	int error = file_channel_send(channel, CONTROL_ENTRY, payload);
	return error || fd < 0 ? error : send_data(channel, fd, file->fts_path);
}

static int send_found(struct file_channel *channel, const FTSENT *file, const char *source)
{
	const char *path = file->fts_level ? file->fts_path + strlen(source) : STREAM_TOP;
	path += strspn(path, "/");
	switch (file->fts_info) {
	case FTS_D:
		return stream_can_descend(path) ? send_file(channel, file, path)
		                                : fail(-ENAMETOOLONG, "cannot copy %s", file->fts_path);
	case FTS_F:
	case FTS_SL:
		return send_file(channel, file, path);
	case FTS_DP:
		return 0;
	case FTS_DEFAULT:
		if (!file->fts_level)
			return refuse("cannot copy %s: it is not a file or a folder", source);
		log_warning("%s is left out: it is not a file, a folder or a link", file->fts_path);
		return 0;
	default:
		return fail(file->fts_errno ? -file->fts_errno : -ENOENT, "cannot read %s", file->fts_path);
	}
}

static int send_tree(struct file_channel *channel, const char *source)
{
	FTS *tree = fts_open((char *[]){(char *)source, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW, NULL);
	if (!tree)
		return fail_host("cannot read %s", source);
	int error = 0;
	for (FTSENT *file; !error && (file = fts_read(tree));)
		error = send_found(channel, file, source);
	if (!error && errno)
		error = fail_host("cannot read %s", source);
	fts_close(tree);
	return error ?: file_channel_send(channel, CONTROL_DONE, (struct buf){0});
}

int copy_in(int control, const char *source, const char *destination)
{
	auto_free char *purpose = need(alloc_printf("cannot copy to %s in the container", destination));
	auto_free char *name = need(stream_last_name(source));
	auto_file_channel struct file_channel channel = NO_FILE_CHANNEL(purpose);
	int error = file_channel_open(&channel, control, CONTROL_IMPORT,
	                              &(struct stream_request){.path = destination, .name = name})
	                    ?: send_tree(&channel, source);
	if (error && error != -EPIPE)
		return error;
	auto_message struct control_message answer = {0};
	struct stream_entry entry;
	int verdict = file_channel_receive(&channel, &answer, &entry);
	return verdict ?: answer.type == CONTROL_DONE ? error : file_channel_refuse(&channel);
}
