#include "base/alloc.h"

#include <malloc.h>
#include <stdarg.h>
#include <stdatomic.h>

#include "base/checked.h"

static size_t limit = SIZE_MAX / 2;
static atomic_size_t in_use;

static bool fits(size_t size)
{
	size_t used = alloc_bytes_in_use();
	return used <= limit && size <= limit - used;
}

static void *counted(void *memory)
{
	if (memory)
		atomic_fetch_add_explicit(&in_use, malloc_usable_size(memory), memory_order_relaxed);
	return memory;
}

void *alloc_bytes(size_t size)
{
	return fits(size) ? counted(malloc(MAX(size, 1))) : NULL;
}

void *alloc_zeroed(size_t count, size_t size)
{
	size_t total;
	if (!checked_mul(count, size, &total) || !fits(total))
		return NULL;
	return counted(calloc(1, MAX(total, 1)));
}

void *alloc_resize(void *memory, size_t old_count, size_t count, size_t size)
{
	size_t total;
	size_t before = memory ? malloc_usable_size(memory) : 0;
	if (!checked_mul(count, size, &total) || (total > before && !fits(total - before)))
		return NULL;
	char *resized = counted(realloc(memory, MAX(total, 1)));
	if (!resized)
		return NULL;
	atomic_fetch_sub_explicit(&in_use, before, memory_order_relaxed);
	if (count > old_count)
		memset(resized + old_count * size, 0, (count - old_count) * size);
	return resized;
}

void *alloc_copy(const void *bytes, size_t size)
{
	void *copy = alloc_bytes(size);
	if (copy && size)
		memcpy(copy, bytes, size);
	return copy;
}

char *alloc_string(const char *text)
{
	return alloc_copy(text, strlen(text) + 1);
}

char *alloc_substring(const char *text, size_t length)
{
	char *copy = length < SIZE_MAX ? alloc_bytes(length + 1) : NULL;
	if (!copy)
		return NULL;
	memcpy(copy, text, length);
	copy[length] = '\0';
	return copy;
}

char *alloc_printf(const char *format, ...)
{
	va_list args;
	va_start(args, format);
	int length = vsnprintf(NULL, 0, format, args);
	va_end(args);
	char *text = length < 0 ? NULL : alloc_bytes((size_t)length + 1);
	if (!text)
		return NULL;
	va_start(args, format);
	vsnprintf(text, (size_t)length + 1, format, args);
	va_end(args);
	return text;
}

void alloc_free(void *memory)
{
	if (!memory)
		return;
	atomic_fetch_sub_explicit(&in_use, malloc_usable_size(memory), memory_order_relaxed);
	free(memory);
}

void alloc_set_limit(size_t bytes)
{
	limit = bytes;
}

size_t alloc_bytes_in_use(void)
{
	return atomic_load_explicit(&in_use, memory_order_relaxed);
}
