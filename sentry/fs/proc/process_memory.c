/* The files of /proc/PID whose content is in the process's memory: cmdline, environ, auxv and mem. */
#include <elf.h>

#include "base/alloc.h"
#include "sentry/fs/proc/entries.h"
#include "sentry/fs/proc/memory_file.h"
#include "sentry/loader/loader.h"
#include "sentry/mm/patch.h"
#include "sentry/task/ptrace.h"

/* Appends as much of the range as can be read. */
static void put_memory(struct buf *out, const struct mm *mm, uint64_t start, uint64_t end)
{
	size_t size = end > start ? MIN(end - start, (uint64_t)LOADER_STRINGS_MAX) : 0;
	uint8_t *space = size ? buf_put_space(out, size) : NULL;
	if (space)
		out->size -= size - space_read(mm->space, uaddr_at(start), space, size);
}

int show_command_line(const struct query *query, struct buf *out)
{
	const struct mm *mm = query->target->mm;
	if (!mm)
		return 0;
	const struct mm_layout *layout = &mm->layout;
	put_memory(out, mm, layout->args_start, layout->args_end);
	if (!out->size || out->data[out->size - 1] == '\0')
		return 0;

	/* After setproctitle it is one string, which may run on into the environment. */
	if (layout->environment_start == layout->args_end)
		put_memory(out, mm, layout->environment_start, layout->environment_end);
	size_t limit = MIN(out->size, PAGE_BYTES);
	size_t length = strnlen((const char *)out->data, limit);
	out->size = MIN(length + 1, limit);
	return 0;
}

int show_environment(const struct query *query, struct buf *out)
{
	const struct mm *mm = query_memory(query);
	if (mm)
		put_memory(out, mm, mm->layout.environment_start, mm->layout.environment_end);
	return 0;
}

int show_auxiliary_vector(const struct query *query, struct buf *out)
{
	const struct mm *mm = query_memory(query);
	for (size_t i = 0; mm && i + 1 < MM_AUXV_WORDS; i += 2) {
		buf_put(out, &mm->layout.auxv[i], 2 * sizeof(uint64_t));
		if (mm->layout.auxv[i] == AT_NULL)
			break;
	}
	return 0;
}

/* A thread that still uses the address space, if possible one whose context can be used; or NULL. */
static struct task *choose_thread(const struct memory_file *opened, struct task *caller)
{
	struct task *chosen = NULL;
	list_for_each(thread, &opened->thread->process->threads, struct task, thread_link) {
		if (!thread->mm || thread->mm->serial != opened->mm_serial)
			continue;
		if (thread == caller || ptrace_is_stopped(thread))
			return thread;
		chosen = thread;
	}
	return chosen;
}

/* Protection is ignored only with a context at hand: the caller's own, or a stopped tracee's. Can wait. */
static size_t access_page(struct task *thread, struct task *caller, struct uaddr address, void *bytes,
                          size_t size, bool writing)
{
	auto_mm struct mm *mm = mm_get(thread->mm);
	struct context *context = thread == caller ? caller->context : ptrace_borrow_context(thread);
	size_t count = writing ? mm_poke(mm, context, address, bytes, size)
	                       : mm_peek(mm, context, address, bytes, size);
	if (context && thread != caller)
		ptrace_return_context(thread);
	return count;
}

/* Moves up to the end of one page. Gives 0 once the address space is gone. Can wait. */
static long transfer_page(const struct memory_file *opened, struct io *io, bool writing)
{
	struct task *chosen = choose_thread(opened, io->task);
	if (!chosen)
		return 0;
	auto_task struct task *thread = task_get(chosen);

	uint8_t page[PAGE_BYTES];
	struct uaddr address = uaddr_at((uint64_t)io->offset);
	size_t size = MIN(io->left, PAGE_BYTES - address.raw % PAGE_BYTES);
	if (!writing)
		return access_page(thread, io->task, address, page, size, false) == size
		               ? io_put(io, page, size)
		               : -EIO;

	long taken = io_take(io, page, size);
	if (taken < 0 || access_page(thread, io->task, address, page, (size_t)taken, true) == (size_t)taken)
		return taken;
	io_rewind(io, (size_t)taken);
	return -EIO;
}

/* Can wait. */
static long transfer(struct file *file, struct io *io, bool writing)
{
	enum { PAGES_AT_ONCE = 64 };
	long total = 0;
	for (unsigned pages = 1; io->left && !io->task->killed; pages++) {
		if (pages % PAGES_AT_ONCE == 0)
			sched_pause();
		long count = transfer_page(container_of(file, struct memory_file, file), io, writing);
		if (count <= 0)
			return total ? total : count;
		total += count;
	}
	return total;
}

static long memory_read(struct file *file, struct io *io)
{
	return transfer(file, io, false);
}

static long memory_write(struct file *file, struct io *io)
{
	return transfer(file, io, true);
}

static void memory_release(struct file *file)
{
	struct memory_file *opened = container_of(file, struct memory_file, file);
	task_put(opened->thread);
	alloc_free(opened);
}

struct memory_file *memory_file_create(const struct path *path, int flags, struct task *thread)
{
	static const struct file_ops ops = {
		.kind = "process memory",
		.snapshot = &memory_file_kind,
		.read = memory_read,
		.write = memory_write,
		.seek = synthetic_seek,
		.release = memory_release,
	};
	struct memory_file *opened = alloc_new(struct memory_file);
	if (opened) {
		file_init(&opened->file, &ops, path, flags);
		opened->thread = task_get(thread);
	}
	return opened;
}

int open_memory(const struct query *query, const struct open_request *request, struct file **out)
{
	struct mm *mm = query_memory(query);
	if (!mm)
		return -ESRCH;
	struct memory_file *opened = memory_file_create(&request->path, request->flags, query->target);
	if (!opened)
		return -ENOMEM;
	opened->mm_serial = mm->serial; /* before a wait, in which the target could run a set-id program */
	/* A program that edits its own code must neither copy a jump nor have one undone over its edit. */
	if (request->task && request->task->mm == mm)
		patch_disable(mm, request->task->context);
	*out = &opened->file;
	return 0;
}
