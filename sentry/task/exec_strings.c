#include "sentry/task/exec_strings.h"

#include "base/alloc.h"
#include "sentry/mm/guest.h"

enum { CACHED_PAGES = 16 };

/* One host call costs as much as copying a page, and a program's many short strings lie on few pages. */
struct page_cache {
	struct task *task;
	uint64_t addresses[CACHED_PAGES]; /* 0 for a slot that is empty */
	uint8_t (*pages)[PAGE_BYTES];
};

struct exec_strings exec_strings_empty(void)
{
	return (struct exec_strings){
		.arguments.bytes = buf_growing(LOADER_STRINGS_MAX),
		.environment.bytes = buf_growing(LOADER_STRINGS_MAX),
	};
}

void exec_strings_free(struct exec_strings *strings)
{
	buf_free(&strings->arguments.bytes);
	buf_free(&strings->environment.bytes);
}

static int vector_error(const struct string_vector *vector)
{
	if (vector->bytes.error == -ENOSPC || vector->count > LOADER_STRINGS_MAX / sizeof(uint64_t))
		return -E2BIG;
	return vector->bytes.error;
}

/* The bytes from `address` to the end of its page, valid until the next call, or NULL. */
static const uint8_t *view(struct page_cache *cache, struct uaddr address, size_t *size)
{
	uint64_t within = address.raw % PAGE_BYTES;
	uint64_t page = address.raw - within;
	size_t slot = page / PAGE_BYTES % CACHED_PAGES;
	if (!page)
		return NULL;
	if (cache->addresses[slot] != page) {
		if (guest_read(cache->task, uaddr_at(page), cache->pages[slot], PAGE_BYTES))
			return NULL;
		cache->addresses[slot] = page;
	}
	*size = PAGE_BYTES - within;
	return cache->pages[slot] + within;
}

static int read_pointer(struct page_cache *cache, struct uaddr from, struct uaddr *pointer)
{
	size_t size;
	const uint8_t *bytes = view(cache, from, &size);
	if (!bytes)
		return -EFAULT;
	if (size < sizeof(*pointer))
		return guest_get(cache->task, from, pointer);
	memcpy(pointer, bytes, sizeof(*pointer));
	return 0;
}

static int append_string(struct page_cache *cache, struct uaddr from, struct string_vector *vector)
{
	for (size_t done = 0;;) {
		size_t size;
		const uint8_t *bytes = view(cache, uaddr_add(from, done), &size);
		if (!bytes)
			return -EFAULT;
		const uint8_t *end = memchr(bytes, 0, size);
		if (end)
			size = (size_t)(end - bytes) + 1;
		done += size;
		if (done > LOADER_STRING_MAX)
			return -E2BIG;
		buf_put(&vector->bytes, bytes, size);
		if (end) {
			vector->count++;
			return vector_error(vector);
		}
	}
}

static int read_vector(struct page_cache *cache, struct uaddr from, struct string_vector *vector)
{
	if (uaddr_is_null(from))
		return 0;
	for (;; from = uaddr_add(from, sizeof(struct uaddr))) {
		struct uaddr string;
		int error = read_pointer(cache, from, &string);
		if (error || uaddr_is_null(string))
			return error;
		error = append_string(cache, string, vector);
		if (error)
			return error;
	}
}

static int copy_vector(const char *const *strings, struct string_vector *vector)
{
	for (; *strings; strings++, vector->count++) {
		if (strlen(*strings) >= LOADER_STRING_MAX)
			return -E2BIG;
		buf_put_string(&vector->bytes, *strings);
	}
	return vector_error(vector);
}

int exec_strings_from_guest(struct exec_strings *strings, struct task *task, struct uaddr arguments,
                            struct uaddr environment)
{
	auto_free void *pages = alloc_bytes(CACHED_PAGES * PAGE_BYTES);
	if (!pages)
		return -ENOMEM;
	struct page_cache cache = {.task = task, .pages = pages};
	int error = read_vector(&cache, arguments, &strings->arguments)
	                    ?: read_vector(&cache, environment, &strings->environment);
	if (error || strings->arguments.count)
		return error;
	/* A program that assumes argv[0] would otherwise take its environment for its arguments. */
	return copy_vector((const char *const[]){"", NULL}, &strings->arguments);
}

int exec_strings_from_kernel(struct exec_strings *strings, const char *const *arguments,
                             const char *const *environment)
{
	return copy_vector(arguments, &strings->arguments) ?: copy_vector(environment, &strings->environment);
}
