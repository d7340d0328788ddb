/* Heap memory: zeroed, counted against one limit for the process, and given back with alloc_free alone. */
#pragma once

#include "base/compiler.h"

/* Each allocator returns NULL on overflow, at the limit, or when the host has no memory. */
#define alloc_new(type) ((type *)alloc_zeroed(1, sizeof(type)))
#define alloc_array(type, count) ((type *)alloc_zeroed(count, sizeof(type)))

must_check void *alloc_zeroed(size_t count, size_t size);

/* Not zeroed: for bulk data whose owner tracks which bytes were written. */
must_check void *alloc_bytes(size_t size);

/* Zeroes the elements added. On failure `memory` stays valid. */
must_check void *alloc_resize(void *memory, size_t old_count, size_t count, size_t size);

must_check void *alloc_copy(const void *bytes, size_t size);
must_check char *alloc_string(const char *text);
must_check char *alloc_substring(const char *text, size_t length);
must_check char *alloc_printf(const char *format, ...) printf_like(1, 2);

/* Takes NULL. */
void alloc_free(void *memory);

void alloc_set_limit(size_t bytes);
size_t alloc_bytes_in_use(void);

static inline void alloc_cleanup(void *variable)
{
	alloc_free(*(void **)variable);
}

#define auto_free __attribute__((cleanup(alloc_cleanup)))
