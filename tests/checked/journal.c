#include "tests/checked/journal.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/buf.h"

enum { HEAD_SIZE = 64, JOURNAL_SIZE = 256 << 20 };

extern const char __executable_start[], etext[];

/* The journal's own calls are neither counted nor made to fail. */
__typeof__(open) __real_open64;
__typeof__(ftruncate) __real_ftruncate64;
__typeof__(mmap) __real_mmap64;

struct journal_head *journal;

__attribute__((constructor(101))) static void map_journal(void)
{
	const char *path = getenv("GLACIS_CHECK_JOURNAL");
	INVARIANT(path);
	int fd = __real_open64(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	INVARIANT(fd >= 0 && __real_ftruncate64(fd, HEAD_SIZE + JOURNAL_SIZE) == 0);
	journal = __real_mmap64(NULL, HEAD_SIZE + JOURNAL_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	INVARIANT(journal != MAP_FAILED);
	close(fd);
}

/* In order, so that a process that is killed here leaves the start of its text, and then zeroes. */
static void append(const char *text, size_t size)
{
	size_t at = atomic_fetch_add(&journal->length, size);
	if (at + size > JOURNAL_SIZE)
		__builtin_trap();
	volatile char *place = (char *)journal + HEAD_SIZE + at;
	for (size_t i = 0; i < size; i++)
		place[i] = text[i];
}

void journal_write(const struct call_stack *stack, const char *format, ...)
{
	char storage[512];
	struct buf line = buf_over(storage, sizeof(storage));
	va_list args;
	va_start(args, format);
	buf_vprintf(&line, format, args);
	va_end(args);
	for (size_t i = 0; stack && i < ARRAY_SIZE(stack->frames) && stack->frames[i]; i++)
		buf_printf(&line, " +%#x", stack->frames[i]);
	buf_put_u8(&line, '\n');
	append((const char *)line.data, line.size);
}

/* Only our own code is sure to keep frame pointers, so the walk ends at the first return into a library. */
__attribute__((no_sanitize("address"))) struct call_stack call_stack_from(void *frame)
{
	struct call_stack stack = {0};
	void **link = frame;
	for (size_t i = 0; i < ARRAY_SIZE(stack.frames); i++, link = link[0]) {
		const char *address = link[1];
		if (address < __executable_start || address >= etext)
			break;
		stack.frames[i] = (uint32_t)(address - 1 - __executable_start);
	}
	return stack;
}

void __sanitizer_on_print(const char *text)
{
	if (journal)
		append(text, strlen(text));
}

/* A confined process can neither run a symbolizer nor trace itself for leaks. The census looks for those. */
const char *__asan_default_options(void)
{
	return "symbolize=0:detect_leaks=0:color=never:print_legend=0:use_sigaltstack=0:handle_sigill=1:"
	       "allocator_may_return_null=1:quarantine_size_mb=64:malloc_context_size=12:"
	       "detect_stack_use_after_return=1:max_uar_stack_size_log=16";
}

const char *__ubsan_default_options(void)
{
	return "print_stacktrace=1";
}
