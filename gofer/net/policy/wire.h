/* Reading and writing in the network's byte order, over the bounded buffer. */
#pragma once

#include <arpa/inet.h>

#include "base/buf.h"

static inline uint16_t wire_get_u16(struct buf *in)
{
	return ntohs(buf_get_u16(in));
}

static inline void wire_put_u16(struct buf *out, unsigned value)
{
	buf_put_u16(out, htons((uint16_t)value));
}

static inline void wire_skip(struct buf *in, size_t size)
{
	buf_get_view(in, size);
}

/* Consumes `size` bytes as a buffer of their own, which shares a failure to get them. */
static inline struct buf wire_get_part(struct buf *in, size_t size)
{
	const void *bytes = buf_get_view(in, size);
	struct buf part = buf_reading(bytes ? bytes : "", in->error ? 0 : size);
	part.error = in->error;
	return part;
}
