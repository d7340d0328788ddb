#include "sentry/vfs/fd_table.h"

#include "base/alloc.h"
#include "sentry/system/budget.h"
#include "sentry/system/rlimits.h"
#include "sentry/task/task.h"
#include "sentry/vfs/dnotify.h"
#include "sentry/vfs/locks.h"

enum { WORD_BITS = 64 };

/* The sizes up to which a table needs no leave from the budget, and counts as no hoard. */
enum { ESSENTIAL_DESCRIPTORS = 16, ORDINARY_DESCRIPTORS = 64, ORDINARY_CAPACITY = 1024 };

static uint64_t bit_of(int fd)
{
	return UINT64_C(1) << (fd % WORD_BITS);
}

static bool is_taken(const struct fd_table *table, int fd)
{
	return fd < table->capacity && (table->taken[fd / WORD_BITS] & bit_of(fd));
}

/* The first slot from `from` on that is taken, or that is free. Past the table's end, all are free. */
static int find_slot(const struct fd_table *table, int from, bool taken)
{
	for (; from < table->capacity; from += WORD_BITS - from % WORD_BITS) {
		uint64_t word = table->taken[from / WORD_BITS];
		uint64_t candidates = (taken ? word : ~word) >> (from % WORD_BITS);
		if (candidates)
			return from + __builtin_ctzll(candidates);
	}
	return from;
}

static int make_room(struct fd_table *table, int fd)
{
	if (fd < table->capacity)
		return 0;
	if (fd >= FD_TABLE_MAX)
		return -EMFILE;
	size_t old = (size_t)table->capacity, capacity = WORD_BITS;
	while (capacity <= (size_t)fd)
		capacity *= 2;
	if (capacity > ORDINARY_CAPACITY &&
	    !budget_has_memory(BUDGET_HOARD, capacity * sizeof(struct fd_slot)))
		return -ENOMEM;
	struct fd_slot *slots = alloc_resize(table->slots, old, capacity, sizeof(*slots));
	if (!slots)
		return -ENOMEM;
	table->slots = slots;
	uint64_t *taken = alloc_resize(table->taken, old / WORD_BITS, capacity / WORD_BITS, sizeof(*taken));
	if (!taken)
		return -ENOMEM;
	table->taken = taken;
	table->capacity = (int)capacity;
	return 0;
}

static void fill_slot(struct fd_table *table, int fd, struct file *file, bool close_on_exec)
{
	table->taken[fd / WORD_BITS] |= bit_of(fd);
	table->count += !table->slots[fd].file;
	table->slots[fd] = (struct fd_slot){file_get(file), close_on_exec};
}

static void free_slot(struct fd_table *table, int fd)
{
	table->taken[fd / WORD_BITS] &= ~bit_of(fd);
	table->count -= table->slots[fd].file != NULL;
	table->slots[fd] = (struct fd_slot){0};
	table->lowest_free = MIN(table->lowest_free, fd);
}

/* What closing any one descriptor of a file does, even while others remain. */
static void drop_file(struct fd_table *table, struct file *file)
{
	if (!(file->flags & O_PATH)) {
		locks_release_table(file, table);
		dnotify_release_table(file, table);
		if (file->ops->closed)
			file->ops->closed(file, table);
	}
	file_put(file);
}

struct fd_table *fd_table_create(void)
{
	auto_fd_table struct fd_table *table = alloc_new(struct fd_table);
	if (!table)
		return NULL;
	ref_init(&table->ref);
	return make_room(table, 0) ? NULL : take(table);
}

struct fd_table *fd_table_copy(const struct fd_table *table)
{
	auto_fd_table struct fd_table *copy = fd_table_create();
	if (!copy)
		return NULL;
	for (int fd = fd_table_next(table, 0); fd >= 0; fd = fd_table_next(table, fd + 1))
		if (make_room(copy, fd))
			return NULL;
	for (int fd = fd_table_next(table, 0); fd >= 0; fd = fd_table_next(table, fd + 1))
		fill_slot(copy, fd, table->slots[fd].file, table->slots[fd].close_on_exec);
	return take(copy);
}

struct fd_table *fd_table_share(struct fd_table *table)
{
	ref_get(&table->ref);
	return table;
}

/* Each close may search the file's locks, so others get their turns. */
static void close_many(struct fd_table *table, int first, int last, bool only_on_exec)
{
	enum { CLOSES_AT_ONCE = 64 };
	unsigned count = 0;
	for (int fd = fd_table_next(table, first); fd >= 0 && fd <= last; fd = fd_table_next(table, fd + 1)) {
		if (only_on_exec && !table->slots[fd].close_on_exec)
			continue;
		ignore_result(fd_table_close(table, fd)); /* it is open */
		if (++count % CLOSES_AT_ONCE == 0)
			sched_pause();
	}
}

void fd_table_put(struct fd_table *table)
{
	if (!table || !ref_put(&table->ref))
		return;
	close_many(table, 0, FD_TABLE_MAX, false);
	alloc_free(table->slots);
	alloc_free(table->taken);
	alloc_free(table);
}

int fd_table_unshare(struct task *task)
{
	struct fd_table *shared = task->files;
	if (shared->ref.count == 1)
		return 0;
	struct fd_table *copy = fd_table_copy(shared);
	if (!copy)
		return -ENOMEM;
	task->files = copy;
	fd_table_put(shared);
	return 0;
}

struct file *fd_table_get_any(const struct fd_table *table, int fd)
{
	struct file *file = fd_table_peek(table, fd);
	return file ? file_get(file) : NULL;
}

struct file *fd_table_get(const struct fd_table *table, int fd)
{
	struct file *file = fd_table_peek(table, fd);
	return file && !(file->flags & O_PATH) ? file_get(file) : NULL;
}

int fd_table_next(const struct fd_table *table, int from)
{
	for (int fd = from; (fd = find_slot(table, fd, true)) < table->capacity; fd++)
		if (table->slots[fd].file)
			return fd;
	return -1;
}

int fd_table_set(struct fd_table *table, int fd, struct file *file, bool close_on_exec)
{
	if (fd < 0 || fd >= FD_TABLE_MAX)
		return -EBADF;
	int error = make_room(table, fd);
	if (error)
		return error;
	struct file *old = table->slots[fd].file;
	if (!old && is_taken(table, fd))
		return -EBUSY;
	fill_slot(table, fd, file, close_on_exec);
	if (old)
		drop_file(table, old);
	return 0;
}

int fd_table_close(struct fd_table *table, int fd)
{
	struct file *file = fd_table_peek(table, fd);
	if (!file)
		return -EBADF;
	free_slot(table, fd);
	drop_file(table, file);
	return 0;
}

void fd_table_close_range(struct fd_table *table, int first, int last)
{
	close_many(table, first, last, false);
}

void fd_table_close_on_exec(struct fd_table *table)
{
	close_many(table, 0, FD_TABLE_MAX, true);
}

static bool may_hold_more(const struct fd_table *table)
{
	return table->count < ESSENTIAL_DESCRIPTORS ||
	       budget_has_descriptor(table->count < ORDINARY_DESCRIPTORS ? BUDGET_ORDINARY : BUDGET_HOARD);
}

bool fd_table_may_buffer(const struct fd_table *table, size_t size)
{
	return !table || table->count < ORDINARY_DESCRIPTORS || budget_has_memory(BUDGET_ORDINARY, size);
}

int fd_reserve(struct task *task, int lowest)
{
	struct fd_table *table = task->files;
	int fd = find_slot(table, MAX(lowest, table->lowest_free), false);
	if ((uint64_t)fd >= task_rlimit(task, RLIMIT_NOFILE))
		return -EMFILE;
	if (!may_hold_more(table))
		return -ENFILE;
	int error = make_room(table, fd);
	if (error)
		return error;
	table->taken[fd / WORD_BITS] |= bit_of(fd);
	if (lowest <= table->lowest_free)
		table->lowest_free = fd + 1;
	return fd;
}

void fd_publish(struct task *task, int fd, struct file *file, bool close_on_exec)
{
	INVARIANT(is_taken(task->files, fd) && !task->files->slots[fd].file);
	fill_slot(task->files, fd, file, close_on_exec);
}

void fd_cancel(struct task *task, int fd)
{
	INVARIANT(is_taken(task->files, fd) && !task->files->slots[fd].file);
	free_slot(task->files, fd);
}

int fd_install(struct task *task, struct file *file, bool close_on_exec)
{
	int fd = fd_reserve(task, 0);
	if (fd >= 0)
		fd_publish(task, fd, file, close_on_exec);
	return fd;
}
