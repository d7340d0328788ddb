#include "base/buf.h"

#include "base/alloc.h"
#include "base/checked.h"

enum { FIRST_CAPACITY = 256 };

struct buf buf_over(void *storage, size_t capacity)
{
	return (struct buf){.data = storage, .capacity = capacity};
}

struct buf buf_growing(size_t limit)
{
	return (struct buf){.limit = limit};
}

struct buf buf_reading(const void *bytes, size_t size)
{
	return (struct buf){.data = (uint8_t *)bytes, .size = size};
}

void buf_free(struct buf *buf)
{
	if (buf->limit)
		alloc_free(buf->data);
	*buf = (struct buf){.limit = buf->limit};
}

void buf_reset(struct buf *buf)
{
	buf->size = 0;
	buf->position = 0;
	buf->error = 0;
}

void buf_fail(struct buf *buf, int error)
{
	if (!buf->error)
		buf->error = error;
}

static int make_room(struct buf *buf, size_t more)
{
	size_t needed;
	if (!checked_add(buf->size, more, &needed))
		return -ENOSPC;
	if (buf->data && needed <= buf->capacity)
		return 0;
	if (!buf->limit || needed > buf->limit)
		return -ENOSPC;
	size_t capacity = MAX(needed, MAX(buf->capacity * 2, FIRST_CAPACITY));
	capacity = MIN(capacity, buf->limit);
	uint8_t *data = alloc_resize(buf->data, capacity, capacity, 1);
	if (!data)
		return -ENOMEM;
	buf->data = data;
	buf->capacity = capacity;
	return 0;
}

static void *extend(struct buf *buf, size_t size)
{
	if (!buf->error)
		buf->error = make_room(buf, size);
	if (buf->error)
		return NULL;
	buf->size += size;
	return buf->data + buf->size - size;
}

void *buf_put_space(struct buf *buf, size_t size)
{
	void *space = extend(buf, size);
	return space ? memset(space, 0, size) : NULL;
}

void buf_put(struct buf *buf, const void *bytes, size_t size)
{
	void *space = size ? extend(buf, size) : NULL;
	if (space)
		memcpy(space, bytes, size);
}

#define DEFINE_NUMBER(name, type)                        \
	void buf_put_##name(struct buf *buf, type value) \
	{                                                \
		buf_put(buf, &value, sizeof(value));     \
	}                                                \
	type buf_get_##name(struct buf *buf)             \
	{                                                \
		type value;                              \
		buf_get(buf, &value, sizeof(value));     \
		return value;                            \
	}

DEFINE_NUMBER(u8, uint8_t)
DEFINE_NUMBER(u16, uint16_t)
DEFINE_NUMBER(u32, uint32_t)
DEFINE_NUMBER(u64, uint64_t)

void buf_put_string(struct buf *buf, const char *text)
{
	buf_put(buf, text, strlen(text) + 1);
}

void buf_put_text(struct buf *buf, const char *text)
{
	buf_put(buf, text, strlen(text));
}

void buf_put_padding(struct buf *buf, size_t unit)
{
	buf_put_space(buf, align_up(buf->size, unit) - buf->size);
}

void buf_vprintf(struct buf *buf, const char *format, va_list args)
{
	if (buf->error)
		return;
	va_list again;
	va_copy(again, args);
	size_t room = buf->capacity > buf->size ? buf->capacity - buf->size : 0;
	int length = vsnprintf(room ? (char *)buf->data + buf->size : NULL, room, format, args);
	if (length >= 0 && (size_t)length >= room) {
		buf->error = make_room(buf, (size_t)length + 1);
		if (!buf->error)
			vsnprintf((char *)buf->data + buf->size, (size_t)length + 1, format, again);
	}
	va_end(again);
	if (length < 0)
		buf_fail(buf, -EINVAL);
	if (!buf->error)
		buf->size += (size_t)length;
}

void buf_printf(struct buf *buf, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	buf_vprintf(buf, format, args);
	va_end(args);
}

void buf_put_escaped(struct buf *buf, const void *bytes, size_t size)
{
	static const char special[] = "\n\r\t\"\\";
	static const char letters[] = "nrt\"\\";
	for (const uint8_t *at = bytes; size; size--, at++) {
		const char *found = *at ? strchr(special, *at) : NULL;
		if (found)
			buf_printf(buf, "\\%c", letters[found - special]);
		else if (*at < ' ' || *at > '~')
			buf_printf(buf, "\\x%02x", *at);
		else
			buf_put_u8(buf, *at);
	}
}

const char *buf_text(struct buf *buf)
{
	if (make_room(buf, 1) < 0) {
		if (!buf->capacity)
			return "";
		buf_fail(buf, -ENOSPC);
		buf->size = buf->capacity - 1;
	}
	buf->data[buf->size] = '\0';
	return (const char *)buf->data;
}

size_t buf_left(const struct buf *buf)
{
	return buf->error || buf->position > buf->size ? 0 : buf->size - buf->position;
}

const void *buf_get_view(struct buf *buf, size_t size)
{
	if (size > buf_left(buf))
		buf_fail(buf, -EBADMSG);
	if (buf->error)
		return NULL;
	buf->position += size;
	return buf->data ? buf->data + buf->position - size : (const void *)"";
}

void buf_get(struct buf *buf, void *out, size_t size)
{
	const void *view = buf_get_view(buf, size);
	if (view)
		memcpy(out, view, size);
	else
		memset(out, 0, size);
}

const char *buf_get_string(struct buf *buf)
{
	size_t left = buf_left(buf);
	size_t length = left ? strnlen((const char *)buf->data + buf->position, left) : 0;
	const char *text = buf_get_view(buf, length + 1);
	return text ? text : "";
}

void buf_seek(struct buf *buf, size_t position)
{
	if (position > buf->size)
		buf_fail(buf, -EBADMSG);
	else
		buf->position = position;
}
