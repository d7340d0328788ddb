#include "base/utf8.h"

#define REPLACEMENT "\xef\xbf\xbd"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum { SEQUENCE_MAX = 4 };

/* How many bytes the character that starts with `first` has, or 0 if none does. */
static size_t length_of(uint8_t first)
{
	return first < 0x80   ? 1
	       : first < 0xc2 ? 0
	       : first < 0xe0 ? 2
	       : first < 0xf0 ? 3
	       : first < 0xf5 ? 4
	                      : 0;
}

/* How many bytes fit the character that starts here; at least one. */
static size_t measure(const uint8_t *bytes, size_t size)
{
	/* The second byte rules out longer spellings, surrogates, and what lies beyond U+10FFFF. */
	uint8_t least = *bytes == 0xe0 ? 0xa0 : *bytes == 0xf0 ? 0x90 : 0x80;
	uint8_t most = *bytes == 0xed ? 0x9f : *bytes == 0xf4 ? 0x8f : 0xbf;
	size_t count = 1;
	for (; count < MIN(length_of(*bytes), size) && bytes[count] >= least && bytes[count] <= most;
	     count++) {
		least = 0x80;
		most = 0xbf;
	}
	return count;
}

void utf8_put_repaired(struct buf *text, const uint8_t *bytes, size_t size)
{
	size_t copied = 0;
	for (size_t at = 0, count; at < size; at += count) {
		count = measure(bytes + at, size - at);
		if (count == length_of(bytes[at]))
			continue;
		buf_put(text, bytes + copied, at - copied);
		buf_put_text(text, REPLACEMENT);
		copied = at + count;
	}
	buf_put(text, bytes + copied, size - copied);
}

void utf8_put_printable(struct buf *out, const char *text)
{
	const uint8_t *bytes = (const uint8_t *)text;
	for (size_t left = strlen(text), count; left; left -= count, bytes += count) {
		count = measure(bytes, left);
		bool is_control = *bytes < ' ' || *bytes == 0x7f || (*bytes == 0xc2 && bytes[1] < 0xa0);
		if (is_control || count != length_of(*bytes))
			buf_put_escaped(out, bytes, count);
		else
			buf_put(out, bytes, count);
	}
}

bool utf8_is_valid(const char *text)
{
	const uint8_t *bytes = (const uint8_t *)text;
	for (size_t left = strlen(text), count; left; left -= count, bytes += count) {
		count = measure(bytes, left);
		if (count != length_of(*bytes))
			return false;
	}
	return true;
}

const char *utf8_skip_mark(const char *text)
{
	return strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) ? text
	                                                               : text + strlen(BYTE_ORDER_MARK);
}

size_t utf8_whole_size(const uint8_t *bytes, size_t size)
{
	for (size_t tail = 1; tail < SEQUENCE_MAX && tail <= size; tail++)
		if (length_of(bytes[size - tail]) > tail && measure(bytes + size - tail, tail) == tail)
			return size - tail;
	return size;
}
