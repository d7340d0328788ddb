/* The files that a hostile Sentry sends for --keep or cp, and what they leave on the host. */
#include <fcntl.h>
#include <ftw.h>
#include <linux/openat2.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/host.h"
#include "oci/transfer/saver.h"
#include "tests/fuzz/target.h"

#define OUTER "/outer"
#define KEPT OUTER "/kept"
#define DRAFT ".glacis-"

enum { PACKETS_MAX = 24, PACKET_SIZE = 512, BYTES_MAX = 1000, DIRECTORIES_MAX = 8, OPEN_FOLDERS_MAX = 16 };

static uint64_t saved_bytes, saved_directories;
static bool input_spells_a_draft; /* so that a file of such a name need not be one that was left behind */

static const char *choose_path(struct buf *input, struct buf *path)
{
	for (size_t names = 1 + fuzz_choose(input, 4); names; names--) {
		fuzz_put_word(input, "a a a b b a.~1~ . .. .. / /outer kept", path);
		buf_put_text(path, names > 1 ? "/" : "");
	}
	return buf_text(path);
}

static void put_entry(struct buf *input, struct buf *payload)
{
	static const uint32_t modes[] = {S_IFDIR, S_IFDIR | 07777, S_IFREG, S_IFREG | 07777,
	                                 S_IFLNK, S_IFLNK,         S_IFCHR, S_IFIFO};
	auto_buf struct buf path = buf_growing(PACKET_SIZE);
	auto_buf struct buf target = buf_growing(PACKET_SIZE);
	struct stream_entry entry = {.mode = FUZZ_PICK(input, modes)};
	entry.path = choose_path(input, &path);
	entry.target = choose_path(input, &target);
	entry.size = fuzz_number(input);
	stream_put_entry(payload, &entry);
}

static void send_packets(struct buf *input, int socket)
{
	for (int i = 0; i < PACKETS_MAX && buf_left(input); i++) {
		uint8_t storage[PACKET_SIZE];
		struct control_message message = {CONTROL_ENTRY,
		                                  .payload = buf_over(storage, sizeof(storage))};
		size_t choice = fuzz_choose(input, 8);
		if (choice < 5)
			put_entry(input, &message.payload);
		else
			message.payload = fuzz_take(input, buf_get_u8(input));
		if (choice > 5)
			message.type = choice == 6 ? CONTROL_DATA : (enum control_type)buf_get_u8(input);
		INVARIANT(control_send(socket, &message, MSG_DONTWAIT) == 0);
	}
	INVARIANT(control_tell(socket, CONTROL_DONE, 0) == 0);
}

static int check(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	INVARIANT(place->level != 1 || !strcmp(path, KEPT));
	INVARIANT(!(status->st_mode & (S_ISUID | S_ISGID)));
	INVARIANT(input_spells_a_draft || !strstr(path, DRAFT));
	if (S_ISLNK(status->st_mode)) {
		INVARIANT(place->level > 1);
		struct open_how how = {.flags = O_PATH, .resolve = RESOLVE_BENEATH};
		auto_close int kept = open(KEPT, O_PATH);
		auto_close int found =
			(int)host_result(syscall(SYS_openat2, kept, path + sizeof(KEPT), &how, sizeof(how)));
		INVARIANT(found != -EXDEV);
	} else if (!S_ISDIR(status->st_mode)) {
		saved_bytes += (uint64_t)status->st_size;
		INVARIANT(S_ISREG(status->st_mode) && saved_bytes <= BYTES_MAX);
	} else if (place->level > 1) {
		INVARIANT(++saved_directories <= DIRECTORIES_MAX);
	}
	return 0;
}

static int erase(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	return remove(path);
}

FUZZ_TARGET(fuzz_file_stream, .name = "file-stream")
{
	input_spells_a_draft = memmem(input->data, input->size, DRAFT, strlen(DRAFT));
	bool keeps = fuzz_choose(input, 2);
	INVARIANT(mkdir(OUTER, 0700) == 0 && (!keeps || mkdir(KEPT, 0700) == 0));
	auto_close int folder = open(KEPT, O_PATH);
	int ends[2];
	INVARIANT(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0);
	send_packets(input, ends[1]);
	close(ends[1]);

	auto_file_channel struct file_channel channel = {ends[0], .purpose = "saving"};
	file_channel_start_clock(&channel);
	ignore_result(
		stream_save(&channel, (struct saving){folder, OUTER, "kept", BYTES_MAX, DIRECTORIES_MAX}));
	saved_bytes = saved_directories = 0;
	INVARIANT(nftw(OUTER, check, OPEN_FOLDERS_MAX, FTW_PHYS) == 0);
	INVARIANT(nftw(OUTER, erase, OPEN_FOLDERS_MAX, FTW_PHYS | FTW_DEPTH) == 0);
}
