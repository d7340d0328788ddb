/* Mapping, protecting, moving, advising and locking memory. */
#include <linux/membarrier.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "tests/syscalls/harness.h"

enum { RW = PROT_READ | PROT_WRITE, ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS };

#define PAGES(count) ((size_t)(count)*TEST_PAGE)
#define MIB ((size_t)1 << 20)

static char *map_pages(size_t count)
{
	return OK(mmap(NULL, PAGES(count), RW, ANONYMOUS, -1, 0));
}

static void check_write_faults(char *address, int signal)
{
	CHECK_KILLED(SPAWN(*(volatile char *)address = 1), signal);
}

static void set_soft_limit(int resource, rlim_t value)
{
	struct rlimit limit;
	OK(getrlimit((unsigned)resource, &limit));
	limit.rlim_cur = value;
	OK(setrlimit((unsigned)resource, &limit));
}

TEST(mmap_refuses_bad_arguments)
{
	FAILS(mmap(NULL, 0, RW, ANONYMOUS, -1, 0), EINVAL);
	FAILS(mmap(NULL, TEST_PAGE, RW, MAP_ANONYMOUS, -1, 0), EINVAL);
	FAILS(mmap(NULL, SIZE_MAX, RW, ANONYMOUS, -1, 0), ENOMEM);
	FAILS(mmap(NULL, (size_t)1 << 50, RW, ANONYMOUS, -1, 0), ENOMEM);
	FAILS(mmap(NULL, TEST_PAGE, RW, MAP_PRIVATE, 99, 0), EBADF);
	FAILS(syscall(SYS_mmap, NULL, TEST_PAGE, RW, ANONYMOUS, -1, 1), EINVAL);
	FAILS(mmap(map_pages(1) + 1, TEST_PAGE, RW, ANONYMOUS | MAP_FIXED, -1, 0), EINVAL);
	FAILS(munmap(map_pages(1), 0), EINVAL);
	int ends[2];
	OK(pipe(ends));
	FAILS(mmap(NULL, TEST_PAGE, PROT_READ, MAP_PRIVATE, ends[0], 0), ENODEV);
}

TEST(fixed_replaces_and_noreplace_does_not)
{
	char *pages = map_pages(3);
	memset(pages, 'x', PAGES(3));
	FAILS(mmap(pages + TEST_PAGE, TEST_PAGE, RW, ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0), EEXIST);
	CHECK_EQ(pages[TEST_PAGE], 'x');
	CHECK_EQ(mmap(pages + TEST_PAGE, TEST_PAGE, RW, ANONYMOUS | MAP_FIXED, -1, 0), pages + TEST_PAGE);
	CHECK(pages[TEST_PAGE - 1] == 'x' && pages[TEST_PAGE] == 0 && pages[PAGES(2)] == 'x');
	OK(munmap(pages + TEST_PAGE, TEST_PAGE));
	check_write_faults(pages + TEST_PAGE, SIGSEGV);
	CHECK_EQ(mmap(pages + TEST_PAGE, TEST_PAGE, RW, ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0),
	         pages + TEST_PAGE);
}

TEST(a_hint_is_taken_only_where_it_is_free)
{
	char *hint = (char *)0x123456780000;
	CHECK_EQ(mmap(hint, TEST_PAGE, RW, ANONYMOUS, -1, 0), hint);
	CHECK(OK(mmap(hint, TEST_PAGE, RW, ANONYMOUS, -1, 0)) != hint);
	CHECK_RANGE(OK(mmap(NULL, TEST_PAGE, RW, ANONYMOUS | MAP_32BIT, -1, 0)), TEST_PAGE, INT32_MAX);
}

TEST(fork_shares_only_shared_memory)
{
	char *private = map_pages(3);
	char *shared = OK(mmap(NULL, TEST_PAGE, RW, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
	memset(private, 'p', PAGES(3));
	OK(madvise(private + TEST_PAGE, TEST_PAGE, MADV_WIPEONFORK));
	OK(madvise(private + PAGES(2), TEST_PAGE, MADV_DONTFORK));
	CHECK_EXITS(SPAWN(CHECK(private[0] == 'p' && private[TEST_PAGE] == 0); private[0] = shared[0] = 'c';
	                  FAILS(mprotect(private + PAGES(2), TEST_PAGE, PROT_READ), ENOMEM)),
	            0);
	CHECK(private[0] == 'p' && shared[0] == 'c');
	check_write_faults(private + PAGES(2), SIGSEGV);
}

TEST(advice_reaches_past_a_hole)
{
	char *pages = map_pages(2);
	pages[TEST_PAGE] = 1;
	OK(munmap(pages, TEST_PAGE));
	FAILS(madvise(pages, PAGES(2), MADV_WIPEONFORK), ENOMEM);
	CHECK_EXITS(SPAWN(CHECK_EQ(pages[TEST_PAGE], 0)), 0);
}

FILE_TEST(file_mappings_follow_the_descriptors_access)
{
	write_file("f", "hello");
	int reader = OK(open("f", O_RDONLY));
	FAILS(mmap(NULL, TEST_PAGE, RW, MAP_SHARED, reader, 0), EACCES);
	FAILS(mmap(NULL, TEST_PAGE, PROT_READ, MAP_PRIVATE, OK(open("f", O_WRONLY)), 0), EACCES);
	char *view = OK(mmap(NULL, PAGES(2), PROT_READ, MAP_SHARED, reader, 0));
	FAILS(mprotect(view, TEST_PAGE, RW), EACCES);

	char *copy = OK(mmap(NULL, TEST_PAGE, RW, MAP_PRIVATE, reader, 0));
	copy[0] = 'c';
	char *through = OK(mmap(NULL, PAGES(2), PROT_READ, MAP_SHARED, OK(open("f", O_RDWR)), 0));
	OK(mprotect(through, PAGES(2), RW));
	through[0] = 'j';
	OK(msync(through, TEST_PAGE, MS_SYNC));
	CHECK_STR(view, "jello");
	CHECK_STR(copy, "cello");
	CHECK_STR(read_file("f"), "jello");
	check_write_faults(through + TEST_PAGE, SIGBUS);
	FAILS(read(reader, through + TEST_PAGE, 1), EFAULT);
}

TEST(mprotect_changes_what_lies_before_a_hole)
{
	char *pages = map_pages(3);
	OK(munmap(pages + TEST_PAGE, TEST_PAGE));
	FAILS(mprotect(pages, PAGES(3), PROT_READ), ENOMEM);
	check_write_faults(pages, SIGSEGV);
	pages[PAGES(2)] = 1;
	FAILS(mprotect(pages + 1, TEST_PAGE, PROT_READ), EINVAL);
	FAILS(mprotect(pages, TEST_PAGE, 0x40), EINVAL);
}

TEST(a_copy_stops_at_the_first_bad_page)
{
	char *pages = map_pages(2);
	OK(mprotect(pages + TEST_PAGE, TEST_PAGE, PROT_READ));
	int zero = OK(open("/dev/zero", O_RDONLY));
	CHECK_EQ(read(zero, pages + TEST_PAGE - 10, 100), 10);
	FAILS(read(zero, pages + TEST_PAGE, 100), EFAULT);

	OK(munmap(pages + TEST_PAGE, TEST_PAGE));
	memcpy(pages + TEST_PAGE - 2, "/", 2);
	OK(access(pages + TEST_PAGE - 2, F_OK));
	pages[TEST_PAGE - 1] = '/';
	FAILS(access(pages + TEST_PAGE - 2, F_OK), EFAULT);
}

TEST(mremap_keeps_the_contents)
{
	char *pages = map_pages(4);
	pages[0] = 'a';
	CHECK_EQ(mremap(pages, PAGES(3), TEST_PAGE, 0), pages);
	CHECK_EQ(mremap(pages, TEST_PAGE, PAGES(3), 0), pages);
	FAILS(mremap(pages, PAGES(3), PAGES(5), 0), ENOMEM);
	char *moved = OK(mremap(pages, PAGES(3), PAGES(50), MREMAP_MAYMOVE));
	CHECK(moved != pages && moved[0] == 'a' && moved[PAGES(49)] == 0);
	FAILS(mremap(pages, TEST_PAGE, PAGES(2), MREMAP_MAYMOVE), EFAULT);

	char *target = map_pages(1);
	CHECK_EQ(
		mremap(moved, TEST_PAGE, TEST_PAGE, MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP, target),
		target);
	CHECK(target[0] == 'a' && moved[0] == 0);
	FAILS(mremap(moved, PAGES(2), PAGES(2), MREMAP_MAYMOVE | MREMAP_FIXED, moved + TEST_PAGE), EINVAL);
	FAILS(mremap(moved, TEST_PAGE, TEST_PAGE, MREMAP_FIXED, target), EINVAL);
}

TEST(mremap_of_no_bytes_aliases_shared_memory)
{
	char *shared = OK(mmap(NULL, TEST_PAGE, RW, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
	char *alias = OK(mremap(shared, 0, TEST_PAGE, MREMAP_MAYMOVE));
	*(volatile char *)alias = 's';
	CHECK(alias != shared && *(volatile char *)shared == 's');
	FAILS(mremap(map_pages(1), 0, TEST_PAGE, MREMAP_MAYMOVE), EINVAL);
}

TEST(dontneed_zeroes_and_mincore_sees_it)
{
	char *pages = map_pages(2);
	unsigned char resident[2];
	pages[0] = pages[TEST_PAGE] = 1;
	OK(madvise(pages, TEST_PAGE, MADV_DONTNEED));
	OK(mincore(pages, PAGES(2), resident));
	CHECK(resident[0] == 0 && resident[1] == 1 && pages[0] == 0 && pages[TEST_PAGE] == 1);
	FAILS(mincore(pages, TEST_PAGE, bad_address), EFAULT);
	FAILS(madvise(pages, TEST_PAGE, 77), EINVAL);
	OK(munmap(pages, TEST_PAGE));
	FAILS(madvise(pages, PAGES(2), MADV_DONTNEED), ENOMEM);
	CHECK_EQ(pages[TEST_PAGE], 0);
	FAILS(mincore(pages, PAGES(2), resident), ENOMEM);
}

TEST(sealed_memory_stays_as_it_is)
{
	enum { MSEAL = 462 };
	char *pages = map_pages(2);
	OK(mprotect(pages, TEST_PAGE, PROT_READ));
	if (syscall(MSEAL, pages, TEST_PAGE, 0) < 0 && errno == ENOSYS)
		skip("this Linux has no mseal");
	FAILS(munmap(pages, PAGES(2)), EPERM);
	FAILS(mprotect(pages, TEST_PAGE, RW), EPERM);
	FAILS(mmap(pages, TEST_PAGE, RW, ANONYMOUS | MAP_FIXED, -1, 0), EPERM);
	FAILS(mremap(pages, TEST_PAGE, PAGES(9), MREMAP_MAYMOVE), EPERM);
	FAILS(madvise(pages, TEST_PAGE, MADV_DONTNEED), EPERM);
	OK(munmap(pages + TEST_PAGE, TEST_PAGE));
}

TEST(remap_file_pages_shows_another_page)
{
	volatile char *shared = OK(mmap(NULL, PAGES(2), RW, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
	shared[TEST_PAGE] = 'b';
	OK(remap_file_pages((void *)shared, TEST_PAGE, 0, 1, 0));
	CHECK_EQ(shared[0], 'b');
	FAILS(remap_file_pages(map_pages(1), TEST_PAGE, 0, 0, 0), EINVAL);
}

TEST(brk_grows_and_shrinks)
{
	char *start = (char *)syscall(SYS_brk, 0);
	CHECK_EQ(syscall(SYS_brk, start + PAGES(3)), start + PAGES(3));
	start[PAGES(2)] = 1;
	CHECK_EQ(syscall(SYS_brk, start), start);
	CHECK_EQ(syscall(SYS_brk, start + PAGES(3)), start + PAGES(3));
	CHECK_EQ(start[PAGES(2)], 0);
	CHECK_EQ(syscall(SYS_brk, UINT64_C(1) << 60), start + PAGES(3));
}

TEST(limits_on_address_space_and_data_hold)
{
	set_soft_limit(RLIMIT_DATA, 64 * MIB);
	FAILS(mmap(NULL, 128 * MIB, RW, ANONYMOUS, -1, 0), ENOMEM);
	char *reserved = OK(mmap(NULL, 128 * MIB, PROT_NONE, ANONYMOUS, -1, 0));
	FAILS(mprotect(reserved, 128 * MIB, RW), ENOMEM);
	set_soft_limit(RLIMIT_AS, 256 * MIB);
	FAILS(mmap(NULL, 128 * MIB, PROT_NONE, ANONYMOUS, -1, 0), ENOMEM);
	CHECK_EQ(mmap(reserved, 128 * MIB, PROT_READ, ANONYMOUS | MAP_FIXED, -1, 0), reserved);
}

/* Touches each page below the stack pointer, as deep calls would. */
static void use_stack(size_t size)
{
	volatile char *top = __builtin_frame_address(0);
	for (size_t depth = PAGES(4); depth < size; depth += TEST_PAGE)
		*(top - depth) = 1;
}

TEST(the_stack_grows_to_a_raised_limit_and_no_further)
{
	set_soft_limit(RLIMIT_STACK, 32 * MIB);
	use_stack(30 * MIB);
	CHECK_KILLED(SPAWN(use_stack(33 * MIB)), SIGSEGV);
}

/* The kernel is the first to touch each place, as with a local of a wrapper in libc. */
TEST(a_syscall_can_write_where_the_stack_has_yet_to_grow)
{
	set_soft_limit(RLIMIT_STACK, 32 * MIB);
	for (size_t depth = 4 * MIB; depth < 20 * MIB; depth += MIB) {
		long result = SYS_times;
		__asm__ volatile("sub %1, %%rsp; lea -64(%%rsp), %%rdi; syscall; add %1, %%rsp"
		                 : "+a"(result)
		                 : "d"(depth)
		                 : "rdi", "rcx", "r11", "memory");
		CHECK(result != -EFAULT);
	}
}

TEST(memory_that_may_be_written_can_be_read)
{
	int fd = OK(open("file", O_WRONLY | O_CREAT, 0600));
	char *mapped = OK(mmap(NULL, MIB, PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
	char *changed = map_pages(MIB / TEST_PAGE);
	OK(mprotect(changed, MIB, PROT_WRITE));
	CHECK_EQ(write(fd, mapped, MIB), MIB);
	CHECK_EQ(write(fd, changed, MIB), MIB);
}

TEST(mlock_brings_pages_in_within_its_limit)
{
	char *pages = map_pages(4);
	unsigned char resident[3];
	set_soft_limit(RLIMIT_MEMLOCK, PAGES(2));
	OK(mlock(pages + 1, TEST_PAGE));
	OK(mincore(pages, PAGES(3), resident));
	CHECK_MEM(resident, "\1\1\0", 3);
	FAILS(mlock(pages, PAGES(3)), ENOMEM);
	FAILS(madvise(pages, TEST_PAGE, MADV_DONTNEED), EINVAL);
	OK(munlockall());
	OK(mlock(pages + PAGES(2), PAGES(2)));
	set_soft_limit(RLIMIT_MEMLOCK, 0);
	FAILS(mlock(pages, TEST_PAGE), EPERM);
}

/* Advice splits mappings, until there are too many to cut one more in two. */
TEST(an_unmap_at_the_limit_on_mappings_succeeds_or_fails_plainly)
{
	enum { PIECES = 70000 };
	char *small = OK(mmap(NULL, PAGES(8), RW, ANONYMOUS, -1, 0));
	char *large = OK(mmap(NULL, PAGES(PIECES), PROT_READ, ANONYMOUS | MAP_NORESERVE, -1, 0));
	for (int i = 1; i < PIECES && madvise(large + PAGES(i), TEST_PAGE, MADV_RANDOM) == 0;)
		i += 2;
	long unmapped = syscall(SYS_munmap, small + PAGES(1), TEST_PAGE);
	CHECK(unmapped == 0 || (unmapped == -1 && errno == ENOMEM));
	char *shrunk = mremap(small + PAGES(4), PAGES(2), TEST_PAGE, 0);
	CHECK(shrunk == small + PAGES(4) || (shrunk == MAP_FAILED && errno == ENOMEM));
}

TEST(membarrier_works_once_registered)
{
	CHECK(OK(syscall(SYS_membarrier, MEMBARRIER_CMD_QUERY, 0, 0)) & MEMBARRIER_CMD_PRIVATE_EXPEDITED);
	FAILS(syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0), EPERM);
	OK(syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0));
	OK(syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0));
}

TEST(membarrier_refuses_unknown_commands)
{
	FAILS(syscall(SYS_membarrier, 1 << 30, 0, 0), EINVAL);
	FAILS(syscall(SYS_membarrier, -1, 0, 0), EINVAL);
	FAILS(syscall(SYS_membarrier, INT32_MIN, 0, 0), EINVAL);
}

PRIVILEGED_TEST(a_noexec_mount_refuses_executable_mappings)
{
	OK(mkdir("m", 0755));
	OK(syscall(SYS_mount, "tmpfs", "m", "tmpfs", 8 /* MS_NOEXEC */, NULL));
	write_file("m/f", "x");
	int fd = OK(open("m/f", O_RDONLY));
	FAILS(mmap(NULL, TEST_PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0), EPERM);
	FAILS(mprotect(OK(mmap(NULL, TEST_PAGE, PROT_READ, MAP_PRIVATE, fd, 0)), TEST_PAGE, PROT_EXEC),
	      EACCES);
}
