/*
 * Memory that must behave after a restore as it did before. Each case holds on Linux too, where nothing
 * happens at a snapshot_point. tests/snapshots/test_memory.py takes a snapshot at each.
 */
#include <sys/mman.h>
#include <time.h>

#include "tests/syscalls/harness.h"

enum { RW = PROT_READ | PROT_WRITE, ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS };

#define PAGES(count) ((size_t)(count)*TEST_PAGE)
#define TIB ((size_t)1 << 40)

static char *map_filled(size_t count, char byte)
{
	return memset(OK(mmap(NULL, PAGES(count), RW, ANONYMOUS, -1, 0)), byte, PAGES(count));
}

static int file_filled(size_t count, char byte)
{
	int fd = OK(open("file", O_RDWR | O_CREAT, 0644));
	CHECK_EQ(write(fd, map_filled(count, byte), PAGES(count)), PAGES(count));
	return fd;
}

/* `expected` has a character for each page, and '.' for zeroes. */
static void check_pages(const char *memory, const char *expected)
{
	char found[128] = "";
	for (size_t i = 0; expected[i]; i++) {
		const char *page = memory + PAGES(i);
		found[i] = memcmp(page, page + 1, TEST_PAGE - 1) ? '?' : page[0] ?: '.';
	}
	CHECK_STR(found, expected);
}

/* The pages that have a '.' stay untouched. */
static char *write_pages(char *memory, const char *pattern)
{
	for (size_t i = 0; pattern[i]; i++)
		if (pattern[i] != '.')
			memset(memory + PAGES(i), pattern[i], TEST_PAGE);
	return memory;
}

static char *map_pattern(const char *pattern)
{
	return write_pages(OK(mmap(NULL, PAGES(strlen(pattern)), RW, ANONYMOUS, -1, 0)), pattern);
}

TEST(the_map_and_the_contents_stay)
{
	static char before[65536], after[sizeof(before)];
	char *memory = map_pattern("ab..c.d");
	OK(mprotect(memory, PAGES(1), PROT_NONE));
	OK(mprotect(memory + PAGES(1), PAGES(2), PROT_READ));
	OK(mprotect(memory + PAGES(6), PAGES(1), PROT_EXEC));
	int maps = OK(open("/proc/self/maps", O_RDONLY));
	CHECK(pread(maps, before, sizeof(before) - 1, 0) > 0);
	snapshot_point();
	snapshot_point();
	CHECK(pread(maps, after, sizeof(after) - 1, 0) > 0);
	CHECK_STR(after, before);
	CHECK_KILLED(SPAWN(CHECK(*(volatile char *)memory)), SIGSEGV);
	CHECK_KILLED(SPAWN(*(volatile char *)(memory + PAGES(1)) = 1), SIGSEGV);
	OK(mprotect(memory, PAGES(7), RW | PROT_EXEC));
	check_pages(memory, "ab..c.d");
}

TEST(advice_gives_zeroes)
{
	char *memory = map_pattern("abcd.fgh");
	snapshot_point();
	OK(madvise(memory + PAGES(1), PAGES(1), MADV_DONTNEED));
	OK(madvise(memory + PAGES(3), PAGES(3), MADV_DONTNEED));
	OK(madvise(memory + PAGES(7), PAGES(1), MADV_FREE));
	FAILS(madvise(memory, PAGES(1), MADV_REMOVE), EINVAL);
	write_pages(memory, "...x...y");
	check_pages(memory, "a.cx..gy");
	snapshot_point();
	check_pages(memory, "a.cx..gy");
}

TEST(very_many_small_holes)
{
	enum { COUNT = 20000 };
	char *memory = map_filled(COUNT, 'a');
	snapshot_point();
	for (size_t i = 1; i < COUNT; i += 2)
		OK(madvise(memory + PAGES(i), PAGES(1), MADV_DONTNEED));
	for (size_t i = 0; i < COUNT; i += 2)
		check_pages(memory + PAGES(i), "a.");
	snapshot_point();
	for (size_t i = 0; i < COUNT; i += 2)
		check_pages(memory + PAGES(i), "a.");
}

TEST(scattered_pages)
{
	enum { COUNT = 12000 };
	char *memory = OK(mmap(NULL, PAGES(COUNT), RW, ANONYMOUS, -1, 0));
	OK(madvise(memory, PAGES(COUNT), MADV_NOHUGEPAGE));
	for (size_t i = 0; i < COUNT; i += 2)
		write_pages(memory + PAGES(i), "a");
	OK(mprotect(memory + PAGES(COUNT - 100), PAGES(100), PROT_READ));
	snapshot_point();
	CHECK_KILLED(SPAWN(*(volatile char *)(memory + PAGES(COUNT - 2)) = 1), SIGSEGV);
	for (size_t i = 0; i < COUNT; i += 2)
		check_pages(memory + PAGES(i), "a.");
}

TEST(shared_memory_is_never_wiped)
{
	char *memory = write_pages(OK(mmap(NULL, PAGES(2), RW, MAP_SHARED | MAP_ANONYMOUS, -1, 0)), "ab");
	FAILS(madvise(memory, PAGES(2), MADV_WIPEONFORK), EINVAL);
	snapshot_point();
	check_pages(memory, "ab");
}

TEST(wiping_ends_at_shared_memory)
{
	char *memory = OK(mmap(NULL, PAGES(3), RW, ANONYMOUS, -1, 0));
	OK(mmap(memory + PAGES(1), PAGES(1), RW, MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1, 0));
	FAILS(madvise(memory, PAGES(3), MADV_WIPEONFORK), EINVAL);
	snapshot_point();
	write_pages(memory, "abc");
	CHECK_EXITS(SPAWN(check_pages(memory, ".bc")), 0);
}

FILE_TEST(a_private_file_mapping_keeps_its_file_below)
{
	int fd = file_filled(6, 'f');
	char *memory = write_pages(OK(mmap(NULL, PAGES(4), RW, MAP_PRIVATE, fd, 0)), "a..d");
	memset(memory + PAGES(1), 0, TEST_PAGE);
	snapshot_point();
	check_pages(memory, "a.fd");
	FAILS(madvise(memory, PAGES(1), MADV_FREE), EINVAL);
	FAILS(madvise(memory, PAGES(1), MADV_WIPEONFORK), EINVAL);
	OK(madvise(memory, PAGES(1), MADV_DONTNEED));
	CHECK_EQ(pwrite(fd, map_filled(6, 'g'), PAGES(6), 0), PAGES(6));
	check_pages(OK(mremap(memory, PAGES(4), PAGES(6), MREMAP_MAYMOVE)), "g.gdgg");
}

TEST(mremap_moves_and_grows)
{
	char *memory = map_pattern("a.bc.d"), *room = map_filled(12, 'x');
	char *source = map_pattern("e.f");
	snapshot_point();
	CHECK_EQ(mremap(memory, PAGES(6), PAGES(8), MREMAP_MAYMOVE | MREMAP_FIXED, room + PAGES(1)),
	         room + PAGES(1));
	check_pages(room, "xa.bc.d..xxx");
	OK(munmap(room + PAGES(5), PAGES(7)));
	CHECK_EQ(mremap(room + PAGES(1), PAGES(4), PAGES(7), 0), room + PAGES(1));
	check_pages(room, "xa.bc...");
	char *moved = OK(mremap(source, PAGES(3), PAGES(3), MREMAP_MAYMOVE | MREMAP_DONTUNMAP, NULL));
	check_pages(source, "...");
	OK(madvise(moved, PAGES(1), MADV_DONTNEED));
	snapshot_point();
	check_pages(room, "xa.bc...");
	check_pages(moved, "..f");
}

TEST(a_fork_follows_the_advice)
{
	char *copied = map_pattern("ab"), *absent = map_pattern("cd"), *wiped = map_pattern("e.fg");
	OK(madvise(absent, PAGES(2), MADV_DONTFORK));
	snapshot_point();
	OK(madvise(absent, PAGES(1), MADV_DONTNEED));
	OK(madvise(wiped, PAGES(3), MADV_WIPEONFORK));
	CHECK_KILLED(SPAWN(CHECK(*(volatile char *)absent)), SIGSEGV);
	CHECK_KILLED(SPAWN(CHECK(*(volatile char *)(absent + PAGES(1)))), SIGSEGV);
	CHECK_EXITS(SPAWN({
			    OK(madvise(copied, PAGES(1), MADV_DONTNEED));
			    check_pages(copied, ".b");
			    check_pages(wiped, "...g");
			    write_pages(wiped, "x");
			    CHECK_EXITS(SPAWN(check_pages(wiped, "...g")), 0);
		    }),
	            0);
	check_pages(copied, "ab");
}

TEST(forked_processes_share_only_shared_memory)
{
	int zero = OK(open("/dev/zero", O_RDWR)), ends[2];
	char *shared = write_pages(OK(mmap(NULL, PAGES(100), RW, MAP_SHARED | MAP_ANONYMOUS, -1, 0)), "a.b");
	char *device = OK(mmap(NULL, PAGES(100), RW, MAP_SHARED, zero, 0)), *own = map_pattern("pq");
	memset(device, 'z', PAGES(100));
	OK(pipe(ends));
	pid_t child = SPAWN({
		write_pages(own, "c");
		CHECK_EQ(read(ends[0], &zero, 1), 1);
		check_pages(own, "cq");
		write_pages(shared, ".x");
		write_pages(device, "y");
	});
	snapshot_point();
	write_pages(own, ".r");
	CHECK_EQ(write(ends[1], "", 1), 1);
	CHECK_EXITS(child, 0);
	check_pages(shared, "axb.");
	check_pages(device, "yzz");
	check_pages(own, "pr");
}

TEST(a_mapping_from_before_a_seal_still_writes)
{
	int fd = OK(memfd_create("sealed", MFD_ALLOW_SEALING));
	OK(ftruncate(fd, TEST_PAGE));
	char *early = OK(mmap(NULL, TEST_PAGE, RW, MAP_SHARED, fd, 0));
	OK(fcntl(fd, F_ADD_SEALS, F_SEAL_FUTURE_WRITE));
	char *late = OK(mmap(NULL, TEST_PAGE, PROT_READ, MAP_SHARED, fd, 0));
	snapshot_point();
	write_pages(early, "a");
	check_pages(late, "a");
	FAILS(mprotect(late, TEST_PAGE, RW), EACCES);
}

TEST(locks_and_the_break_stay)
{
	char *locked = map_pattern("ab"), *old_break = sbrk(0);
	OK(mlock(locked, PAGES(1)));
	char *heap = old_break + (-(uintptr_t)old_break % TEST_PAGE);
	OK(brk(heap + PAGES(3)));
	write_pages(heap, "xyz");
	snapshot_point();
	FAILS(madvise(locked, PAGES(2), MADV_DONTNEED), EINVAL);
	check_pages(locked, "ab");
	CHECK_EQ(syscall(SYS_brk, 0), heap + PAGES(3));
	OK(brk(heap + PAGES(1)));
	OK(brk(heap + PAGES(4)));
	check_pages(heap, "x...");
	OK(brk(old_break));
	CHECK_CONTAINS(read_file("/proc/self/status"), "VmLck:\t       4 kB");
}

TEST(a_stack_still_grows)
{
	char *room = OK(mmap(NULL, PAGES(1024), PROT_NONE, ANONYMOUS, -1, 0)), *top = room + PAGES(1023);
	write_pages(OK(mmap(top, PAGES(1), RW, ANONYMOUS | MAP_FIXED | MAP_GROWSDOWN, -1, 0)), "s");
	OK(munmap(room, PAGES(1023)));
	snapshot_point();
	*(volatile char *)(top - 1) = 0;
	check_pages(top - PAGES(1), ".s");
}

TEST(terabytes_of_addresses)
{
	char *reserved = OK(mmap(NULL, 16 * TIB, PROT_NONE, ANONYMOUS | MAP_NORESERVE, -1, 0));
	size_t size = getenv("LITTLE_WRITABLE") ? TIB >> 12 : TIB / 4;
	char *shadow = mmap(NULL, size, RW, ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (shadow == MAP_FAILED)
		skip("the host does not overcommit");
	OK(mprotect(reserved + TIB, PAGES(1), RW));
	write_pages(reserved + TIB, "r");
	for (size_t i = 0; i < 16; i++)
		write_pages(shadow + i * (size / 16), ".s");
	snapshot_point();
	check_pages(reserved + TIB, "r");
	for (size_t i = 0; i < 16; i++)
		check_pages(shadow + i * (size / 16), ".s.");
}

TEST(hot_sites_and_clocks_go_on)
{
	static const clockid_t clocks[] = {CLOCK_MONOTONIC, CLOCK_MONOTONIC_COARSE, CLOCK_MONOTONIC_RAW,
	                                   CLOCK_BOOTTIME};
	int64_t last[ARRAY_SIZE(clocks)] = {0};
	pid_t parent = getppid();
	for (int call = 0; call < 600; call++) {
		if (call % 200 == 100)
			snapshot_point();
		CHECK_EQ(getppid(), parent);
		size_t i = (size_t)call / 2 % ARRAY_SIZE(clocks);
		struct timespec time;
		OK(call % 2 ? clock_gettime(clocks[i], &time) : syscall(SYS_clock_gettime, clocks[i], &time));
		CHECK_RANGE(time.tv_nsec, 0, 999999999);
		CHECK(time.tv_sec * 1000000000 + time.tv_nsec >= last[i]);
		last[i] = time.tv_sec * 1000000000 + time.tv_nsec;
	}
}

enum { MODEL_PAGES = 96 };

/* One mapping, with what each page should hold, and what it holds once its own page is discarded. */
struct model {
	char *memory;
	size_t count;
	char pages[MODEL_PAGES + 1];
	char below;
};

static void resize_and_move(struct model *model, size_t count, bool moves)
{
	char *room = OK(mmap(NULL, PAGES(count), PROT_NONE, ANONYMOUS, -1, 0));
	model->memory = OK(mremap(model->memory, PAGES(model->count), PAGES(count),
	                          MREMAP_MAYMOVE | (moves ? MREMAP_FIXED : 0), room));
	if (!moves)
		OK(munmap(room, PAGES(count)));
	while (model->count < count)
		model->pages[model->count++] = model->below;
	model->pages[model->count = count] = '\0';
}

static void change_at_random(struct model *model)
{
	size_t first = (size_t)rand() % model->count,
	       count = 1 + (size_t)rand() % MIN(model->count - first, 6);
	char *part = model->memory + PAGES(first), byte = (char)('a' + rand() % 26);
	switch (rand() % 12) {
	case 0 ... 5:
		memset(part, byte, PAGES(count));
		memset(model->pages + first, byte, count);
		break;
	case 6 ... 8:
		OK(madvise(part, PAGES(count), MADV_DONTNEED));
		memset(model->pages + first, model->below, count);
		break;
	case 9:
		OK(mprotect(part, PAGES(count), PROT_NONE));
		if (rand() % 4 == 0)
			snapshot_point();
		OK(mprotect(part, PAGES(count), RW));
		break;
	case 10:
		resize_and_move(model, MODEL_PAGES / 2 + (size_t)rand() % (MODEL_PAGES / 2), rand() % 2);
		break;
	default:
		CHECK_EXITS(SPAWN(resize_and_move(model, MODEL_PAGES, true);
		                  check_pages(model->memory, model->pages)),
		            0);
	}
}

TEST(random_changes_agree_with_a_model)
{
	srand(1);
	for (int fd = -1, round = 0; round < 2; round++, fd = file_filled(MODEL_PAGES, 'F')) {
		struct model model = {.count = 1, .pages = "a", .below = fd < 0 ? '.' : 'F'};
		model.memory = OK(mmap(NULL, PAGES(1), RW, fd < 0 ? ANONYMOUS : MAP_PRIVATE, fd, 0));
		write_pages(model.memory, model.pages);
		for (int step = 0; step < 200; step++) {
			change_at_random(&model);
			if (step % 8 ==
			    0) /* reading makes pages present, which would hide the others' fate */
				check_pages(model.memory, model.pages);
		}
	}
}
