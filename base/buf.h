/*
 * The bounded buffer that reads and writes every format. Its error is sticky: after the first failure each
 * call does nothing and reads give zeroes, so a caller makes all its calls and checks `error` once.
 * Numbers are in the host's byte order.
 */
#pragma once

#include <stdarg.h>

#include "base/compiler.h"

struct buf {
	uint8_t *data;
	size_t size;     /* bytes held; writes append here */
	size_t position; /* the next byte to read */
	size_t capacity;
	size_t limit; /* above 0 when the buffer owns `data`, and may grow it this far */
	int error;    /* 0, -ENOSPC at the bound, -ENOMEM, or -EBADMSG for a read past the end */
};

/* An empty buffer in the caller's storage. */
struct buf buf_over(void *storage, size_t capacity);

/* An empty buffer on the heap. Release it with buf_free or auto_buf. */
struct buf buf_growing(size_t limit);

/* Reads the caller's bytes, and refuses writes. */
struct buf buf_reading(const void *bytes, size_t size);

void buf_free(struct buf *buf);
#define auto_buf __attribute__((cleanup(buf_free)))

/* Empties the buffer and clears its error. */
void buf_reset(struct buf *buf);

/* Keeps the first error. */
void buf_fail(struct buf *buf, int error);

/* Appends `size` zeroes and returns them for the caller to fill before its next write, or NULL. */
void *buf_put_space(struct buf *buf, size_t size);
void buf_put(struct buf *buf, const void *bytes, size_t size);
void buf_put_u8(struct buf *buf, uint8_t value);
void buf_put_u16(struct buf *buf, uint16_t value);
void buf_put_u32(struct buf *buf, uint32_t value);
void buf_put_u64(struct buf *buf, uint64_t value);
void buf_put_string(struct buf *buf, const char *text); /* with its NUL */
void buf_put_text(struct buf *buf, const char *text);   /* without */
void buf_put_padding(struct buf *buf, size_t unit);     /* zeroes, up to a multiple of a power of two */
void buf_printf(struct buf *buf, const char *format, ...) printf_like(2, 3);
void buf_vprintf(struct buf *buf, const char *format, va_list args) printf_like(2, 0);

/* Appends bytes as printable ASCII, with C escapes for all else and for `"` and `\`. */
void buf_put_escaped(struct buf *buf, const void *bytes, size_t size);

/* What was written, as a C string that lives until the next write. A full buffer loses its last byte. */
const char *buf_text(struct buf *buf);

size_t buf_left(const struct buf *buf);

/* Consumes `size` bytes and returns them in place, or NULL. */
const void *buf_get_view(struct buf *buf, size_t size);
void buf_get(struct buf *buf, void *out, size_t size);
uint8_t buf_get_u8(struct buf *buf);
uint16_t buf_get_u16(struct buf *buf);
uint32_t buf_get_u32(struct buf *buf);
uint64_t buf_get_u64(struct buf *buf);
const char *buf_get_string(struct buf *buf); /* in place, up to its NUL; "" on failure */
void buf_seek(struct buf *buf, size_t position);
