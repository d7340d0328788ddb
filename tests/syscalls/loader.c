/* What execve makes of program files, and what a new program finds. */
#include <elf.h>
#include <sys/auxv.h>
#include <time.h>

#include "tests/syscalls/harness.h"

extern const Elf64_Ehdr __ehdr_start;
extern const char _start[];

/* A whole program, which exits with the last byte of its zero-filled data plus 42. */
struct tiny_program {
	Elf64_Ehdr header;
	Elf64_Phdr segments[2];
	char interpreter[16];
	uint8_t code[20];
	uint8_t not_loaded[4];
};

static struct tiny_program tiny_program(uint16_t type, uint64_t address)
{
	const size_t loaded = offsetof(struct tiny_program, not_loaded);
	return (struct tiny_program){
		.header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
	                               EV_CURRENT},
	                   .e_type = type,
	                   .e_machine = EM_X86_64,
	                   .e_entry = address + offsetof(struct tiny_program, code),
	                   .e_phoff = sizeof(Elf64_Ehdr),
	                   .e_phentsize = sizeof(Elf64_Phdr),
	                   .e_phnum = 2},
		.segments = {{PT_LOAD, PF_R | PF_W | PF_X, 0, address, address, loaded,
	                      loaded + 3 * (size_t)TEST_PAGE, TEST_PAGE}},
		/* movzbl not_loaded(%rip), %edi; add $42, %edi; mov $231, %eax; syscall */
		.code = {0x0f, 0xb6, 0x3d, 13, 0, 0, 0, 0x83, 0xc7, 42, 0xb8, 231, 0, 0, 0, 0x0f, 0x05},
		.not_loaded = {1, 1, 1, 1},
	};
}

static void write_program(const char *path, const void *bytes, size_t size)
{
	int fd = OK(open(path, O_WRONLY | O_CREAT | O_TRUNC, 0755));
	CHECK_EQ(write(fd, bytes, size), size);
	OK(close(fd));
}

static void write_script(const char *path, const char *text)
{
	write_program(path, text, strlen(text));
}

static int run(const char *path)
{
	return execl(path, "name", "argument", (char *)NULL);
}

FILE_TEST(static_programs_run_with_their_zeroes_cleared)
{
	struct tiny_program fixed = tiny_program(ET_EXEC, 0x400000);
	struct tiny_program movable = tiny_program(ET_DYN, 0);
	write_program("fixed", &fixed, sizeof(fixed));
	write_program("movable", &movable, sizeof(movable));
	CHECK_EXITS(SPAWN(OK(run("./fixed"))), 42);
	CHECK_EXITS(SPAWN(OK(run("./movable"))), 42);
}

TEST(a_later_segment_keeps_its_bytes_in_the_page_of_anothers_zeroes)
{
	struct tiny_program program = tiny_program(ET_EXEC, 0x400000);
	program.segments[1] = program.segments[0];
	program.segments[1].p_filesz = program.segments[1].p_memsz = sizeof(program);
	write_program("shared", &program, sizeof(program));
	CHECK_EXITS(SPAWN(OK(run("./shared"))), 43);
}

static void check_refused(const struct tiny_program *program, size_t size, int error)
{
	write_program("broken", program, size);
	FAILS(run("./broken"), error);
}

TEST(broken_headers_are_refused)
{
	const struct tiny_program good = tiny_program(ET_EXEC, 0x400000);
	struct tiny_program bad = good;
	check_refused(&bad, 0, ENOEXEC);
	check_refused(&bad, sizeof(Elf64_Ehdr), ENOEXEC);
	bad.header.e_machine = EM_AARCH64;
	check_refused(&bad, sizeof(bad), ENOEXEC);
	bad = good;
	bad.header.e_type = ET_REL;
	check_refused(&bad, sizeof(bad), ENOEXEC);
	bad = good;
	bad.header.e_phoff = UINT64_MAX - 8;
	check_refused(&bad, sizeof(bad), ENOEXEC);
}

static struct tiny_program program_of_ld_so(void)
{
	struct tiny_program program = tiny_program(ET_EXEC, 0x400000);
	program.segments[1] = (Elf64_Phdr){
		.p_type = PT_INTERP, .p_offset = offsetof(struct tiny_program, interpreter), .p_filesz = 8};
	memcpy(program.interpreter, "./ld.so", 8);
	return program;
}

TEST(an_interpreter_must_exist_and_be_elf)
{
	struct tiny_program program = program_of_ld_so();
	check_refused(&program, sizeof(program), ENOENT);
	write_script("ld.so", format("%100s", "text"));
	check_refused(&program, sizeof(program), ELIBBAD);

	struct tiny_program interpreter = tiny_program(ET_DYN, 0);
	interpreter.code[9] = 43;
	write_program("ld.so", &interpreter, sizeof(interpreter));
	CHECK_EXITS(SPAWN(OK(run("./broken"))), 43);
}

static bool is_dumpable_for_another_user(const char *path)
{
	int status;
	OK(waitpid(SPAWN(become_user(TEST_UID, TEST_GID); OK(run(path))), &status, 0));
	CHECK(WIFEXITED(status));
	return WEXITSTATUS(status) == 1;
}

TEST(an_interpreter_that_cannot_be_read_cannot_be_dumped)
{
	/* exit(prctl(PR_GET_DUMPABLE)) */
	static const char code[] = "\xb8\x9d\0\0\0\xbf\3\0\0\0\x0f\5\x89\xc7\xb0\x3c\x0f\5";
	struct tiny_program program = program_of_ld_so();
	struct tiny_program interpreter = tiny_program(ET_DYN, 0);
	memcpy(interpreter.code, code, sizeof(code));
	write_program("program", &program, sizeof(program));
	write_program("ld.so", &interpreter, sizeof(interpreter));
	OK(chmod(".", 0755));
	CHECK(is_dumpable_for_another_user("./program"));
	OK(chmod("ld.so", 0711));
	bool spares_all = !strcmp(read_file("/proc/sys/fs/suid_dumpable"), "1\n");
	CHECK_EQ(is_dumpable_for_another_user("./program"), spares_all);
}

static const char *output_of(const char *path)
{
	CHECK_EXITS(SPAWN(OK(dup2(OK(open("out", O_WRONLY | O_CREAT | O_TRUNC, 0644)), 1)); OK(run(path))),
	            0);
	return read_file("out");
}

TEST(a_script_line_gives_one_argument)
{
	write_script("plain", "#!/bin/echo");
	CHECK_STR(output_of("./plain"), "./plain argument\n");
	write_script("spaced", "#! \t/bin/echo  two  words \t\nignored\n");
	CHECK_STR(output_of("./spaced"), "two  words ./spaced argument\n");
	write_script("nested", "#!./spaced inner\n");
	CHECK_STR(output_of("./nested"), "two  words ./spaced inner ./nested argument\n");
}

TEST(broken_scripts_are_refused)
{
	write_script("s", "#!  \n/bin/sh\n");
	FAILS(run("./s"), ENOEXEC);
	write_script("s", format("#!/%0300d\n", 0));
	FAILS(run("./s"), ENOEXEC);
	write_script("s", "#!/bin/sh\r\n");
	FAILS(run("./s"), ENOENT);
	write_script("s", "#!./s\n");
	FAILS(run("./s"), ELOOP);
}

TEST(the_auxiliary_vector_describes_the_program)
{
	CHECK_EQ(getauxval(AT_PHDR), (const char *)&__ehdr_start + __ehdr_start.e_phoff);
	CHECK_EQ(getauxval(AT_PHNUM), __ehdr_start.e_phnum);
	CHECK_EQ(getauxval(AT_ENTRY), _start);
	CHECK_EQ(getauxval(AT_PAGESZ), TEST_PAGE);
	CHECK_EQ(getauxval(AT_SECURE), 0);
	CHECK_MEM((const void *)getauxval(AT_BASE), ELFMAG, SELFMAG);
	CHECK_MEM((const void *)getauxval(AT_SYSINFO_EHDR), ELFMAG, SELFMAG);
	CHECK_STR((const char *)getauxval(AT_PLATFORM), "x86_64");
	OK(access((const char *)getauxval(AT_EXECFN), X_OK));
}

static long nanoseconds(struct timespec time)
{
	return time.tv_sec * 1000000000L + time.tv_nsec;
}

TEST(the_vdso_and_the_syscall_read_one_clock)
{
	struct timespec before;
	struct timespec between;
	struct timespec after;
	OK(clock_gettime(CLOCK_MONOTONIC, &before));
	OK(syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &between));
	OK(clock_gettime(CLOCK_MONOTONIC, &after));
	CHECK_RANGE(nanoseconds(between), nanoseconds(before), nanoseconds(after));
	OK(clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &between));
	CHECK_RANGE(between.tv_sec, 0, 20);
}
