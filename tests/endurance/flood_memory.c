/* Floods of memory, by each way that there is to get some. */
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/shm.h>

#include "tests/endurance/flood.h"

#define GIBIBYTE (1L << 30)

static char *map(long size, int flags, int fd)
{
	return mmap(NULL, (size_t)size, PROT_READ | PROT_WRITE, flags | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);
}

static bool touch(char *start, long size, long stride)
{
	for (long at = 0; start != MAP_FAILED && at < size; at += stride)
		start[at] = 1;
	return start != MAP_FAILED;
}

static bool touch_file(int fd, long size)
{
	return fd >= 0 && ftruncate(fd, size) == 0 && touch(map(size, MAP_SHARED, fd), size, PAGE);
}

FLOOD(touched_memory)
{
	return touch(map(MEBIBYTE, MAP_PRIVATE, -1), MEBIBYTE, PAGE);
}

FLOOD(memory_filled_by_read)
{
	return read(open("/dev/zero", O_RDONLY), map(GIBIBYTE, MAP_PRIVATE, -1), GIBIBYTE) > 0;
}

FLOOD(shared_memory)
{
	return touch(map(MEBIBYTE, MAP_SHARED, -1), MEBIBYTE, PAGE);
}

/* Reading maps the one page of zeroes, so that only the tables take memory. */
FLOOD(page_tables)
{
	const volatile char *start = map(GIBIBYTE, MAP_PRIVATE | MAP_NORESERVE, -1);
	if (start == MAP_FAILED)
		return false;
	madvise((void *)start, GIBIBYTE, MADV_NOHUGEPAGE);
	for (long at = 0; at < GIBIBYTE; at += 2L * MEBIBYTE)
		(void)start[at];
	return true;
}

/* The host takes this memory back as it must, so the flood ends only with its file. */
FLOOD(page_cache)
{
	static int fd;
	if (step == 0 && ((fd = creat("/mnt/sparse", 0600)) < 0 || ftruncate(fd, GIBIBYTE / 4) < 0 ||
	                  (fd = open("/mnt/sparse", O_RDONLY)) < 0))
		return false;
	errno = ENODATA;
	return read(fd, flood_bytes, MEBIBYTE) > 0;
}

FLOOD(tmpfs_data)
{
	return write(open("/tmp/large", O_WRONLY | O_CREAT | O_APPEND, 0600), flood_bytes, MEBIBYTE) > 0;
}

/* All are made first, and then grow by turns. */
FLOOD(tmpfs_small_files)
{
	int fd = open(flood_name("/tmp", step % 500), O_WRONLY | O_CREAT | O_APPEND, 0600);
	return fd >= 0 && write(fd, flood_bytes, 4 * (size_t)PAGE) > 0 && close(fd) == 0;
}

/* A file with a hole takes a descriptor of the host's. */
FLOOD(tmpfs_sparse_files)
{
	int fd = creat(flood_name("/tmp", step), 0600);
	return fd >= 0 && pwrite(fd, "", 1, MEBIBYTE) > 0 && close(fd) == 0;
}

FLOOD(tmpfs_allocation)
{
	return fallocate(creat(flood_name("/tmp", step), 0600), 0, 0, MEBIBYTE) == 0;
}

FLOOD(tmpfs_mappings)
{
	return touch_file(open(flood_name("/tmp", step), O_RDWR | O_CREAT, 0600), GIBIBYTE);
}

/* The file is mapped while it is empty, and gets its holes afterwards. */
static bool touch_grown_file(int (*grow)(int fd, off_t size))
{
	int fd = open("/tmp/growing", O_RDWR | O_CREAT, 0600);
	char *start = map(GIBIBYTE, MAP_SHARED, fd);
	return grow(fd, GIBIBYTE) == 0 && touch(start, GIBIBYTE, PAGE);
}

static int write_last_byte(int fd, off_t size)
{
	return pwrite(fd, "", 1, size - 1) == 1 ? 0 : -1;
}

static int allocate_last_byte(int fd, off_t size)
{
	return fallocate(fd, 0, size - 1, 1);
}

FLOOD(mapped_then_truncated)
{
	return touch_grown_file(ftruncate);
}

FLOOD(mapped_then_written)
{
	return touch_grown_file(write_last_byte);
}

FLOOD(mapped_then_allocated)
{
	return touch_grown_file(allocate_last_byte);
}

/* A read through a mapping fills a hole with a page, which would stay with the file. */
FLOOD(tmpfs_holes_read)
{
	int fd = open("/tmp/holes", O_RDWR | O_CREAT, 0600);
	if (fd < 0 || ftruncate(fd, GIBIBYTE) < 0)
		return false;
	const volatile char *start = mmap(NULL, GIBIBYTE, PROT_READ, MAP_SHARED, fd, 0);
	for (long at = 0; start != MAP_FAILED && at < GIBIBYTE; at += PAGE)
		(void)start[at];
	return false;
}

FLOOD(memfd_data)
{
	return write(memfd_create("flood", 0), flood_bytes, MEBIBYTE) > 0;
}

FLOOD(memfd_mappings)
{
	return touch_file(memfd_create("flood", 0), GIBIBYTE);
}

FLOOD(sysv_memory)
{
	return touch(shmat(shmget(IPC_PRIVATE, GIBIBYTE, 0600), NULL, 0), GIBIBYTE, PAGE);
}

FLOOD(sysv_messages)
{
	static const struct {
		long type;
		char text[8000];
	} message = {.type = 1};
	int queue = msgget(IPC_PRIVATE, 0600);
	return queue >= 0 && msgsnd(queue, &message, sizeof(message.text), 0) == 0;
}

/* Neighbours differ, so that they do not merge. */
FLOOD(mappings)
{
	return mmap(NULL, PAGE, step % 2 ? PROT_READ : PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) !=
	       MAP_FAILED;
}

/* A fork's copy of these takes more than one step of the Sentry's budget, and less than two. */
FLOOD(some_mappings)
{
	return step < 11000 && mappings(step);
}

FLOOD(shared_mappings)
{
	return map(PAGE, MAP_SHARED, -1) != MAP_FAILED;
}

/* Each child takes too few to count as a hoard. Together they leave the Sentry no descriptor at all. */
FLOOD(shared_mappings_of_many)
{
	enum { CHILDREN = 20 };
	static int turns[2], done[2];
	if (step == 0 && (pipe(turns) < 0 || pipe(done) < 0))
		return false;
	if (step >= CHILDREN) {
		errno = ENODATA;
		return step < 2L * CHILDREN && write(turns[1], "", 1) > 0 &&
		       read(done[0], flood_bytes, 1) > 0;
	}
	pid_t child = fork();
	if (child != 0)
		return child > 0;
	bool has_turn = read(turns[0], flood_bytes, 1) > 0;
	while (has_turn && map(PAGE, MAP_SHARED, -1) != MAP_FAILED)
		continue;
	_exit(write(done[1], "", 1) < 0 || read(STDIN_FILENO, flood_bytes, 1) < 0);
}
