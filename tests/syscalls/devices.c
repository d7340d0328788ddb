/* The nodes and links of /dev, but for terminals. */
#include <linux/random.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "tests/syscalls/harness.h"

static const char zeroes[TEST_PAGE];

TEST(nodes)
{
	const struct {
		const char *path;
		unsigned major, minor;
	} nodes[] = {
		{"/dev/null", 1, 3},    {"/dev/zero", 1, 5}, {"/dev/full", 1, 7}, {"/dev/random", 1, 8},
		{"/dev/urandom", 1, 9}, {"/dev/tty", 5, 0},  {"/dev/ptmx", 5, 2},
	};
	for (size_t i = 0; i < ARRAY_SIZE(nodes); i++) {
		struct stat status;
		OK(stat(nodes[i].path, &status));
		CHECK_EQ(status.st_mode, S_IFCHR | 0666);
		CHECK_EQ(status.st_rdev, makedev(nodes[i].major, nodes[i].minor));
	}
}

TEST(null)
{
	int fd = OK(open("/dev/null", O_RDWR | O_TRUNC | O_CREAT, 0600));
	CHECK_EQ(write(fd, zeroes, sizeof(zeroes)), sizeof(zeroes));
	CHECK_EQ(read(fd, &(char){0}, 1), 0);
	CHECK_EQ(lseek(fd, 10, SEEK_SET), 0);
	CHECK_EQ(pwrite(fd, "x", 1, 10), 1);
	FAILS(mmap(NULL, TEST_PAGE, PROT_READ, MAP_PRIVATE, fd, 0), ENODEV);
	FAILS(ioctl(fd, FIONREAD, &(int){0}), ENOTTY);
	FAILS(fsync(fd), EINVAL);
}

TEST(zero_and_full_read_as_zeroes)
{
	enum { SIZE = (1 << 20) + 1 };
	static char bytes[SIZE];
	const char *paths[] = {"/dev/zero", "/dev/full"};
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		memset(bytes, 1, SIZE);
		int fd = OK(open(paths[i], O_RDONLY));
		CHECK_EQ(read(fd, bytes, SIZE), SIZE);
		CHECK(!memchr(bytes, 1, SIZE));
		FAILS(read(fd, bad_address, 1), EFAULT);
	}
	CHECK_EQ(write(OK(open("/dev/zero", O_WRONLY)), "x", 1), 1);
	FAILS(write(OK(open("/dev/full", O_WRONLY)), "x", 1), ENOSPC);
}

TEST(mapping_zero_gives_anonymous_memory)
{
	int fd = OK(open("/dev/zero", O_RDWR));
	char *shared = OK(mmap(NULL, TEST_PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0));
	char *private = OK(mmap(NULL, TEST_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0));
	CHECK_EXITS(SPAWN(*shared = *private = 1), 0);
	CHECK_EQ(*shared, 1);
	CHECK_MEM(private, zeroes, TEST_PAGE);
}

TEST(random_bytes)
{
	const char *paths[] = {"/dev/random", "/dev/urandom"};
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		int fd = OK(open(paths[i], O_RDONLY));
		static char bytes[3][TEST_PAGE];
		CHECK_EQ(read(fd, bytes, sizeof(bytes)), sizeof(bytes));
		CHECK(memcmp(bytes[0], bytes[2], TEST_PAGE) != 0 && memcmp(bytes[2], zeroes, TEST_PAGE) != 0);

		int entropy;
		OK(ioctl(fd, RNDGETENTCNT, &entropy));
		CHECK_EQ(entropy, 256);
	}
}

TEST(standard_streams_have_names)
{
	become_user(TEST_UID, TEST_GID);
	int ends[2];
	OK(pipe(ends));
	OK(dup2(ends[0], STDIN_FILENO));
	CHECK_EQ(write(OK(open(format("/dev/fd/%d", ends[1]), O_WRONLY)), "x", 1), 1);
	CHECK_EQ(read(OK(open("/dev/stdin", O_RDONLY)), &(char){0}, 1), 1);
}
