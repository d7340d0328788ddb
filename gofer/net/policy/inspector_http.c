/* Follows HTTP/1 requests closely enough to find where each one starts, and so to see every Host. */
#include <ctype.h>
#include <strings.h>

#include "gofer/net/policy/inspector.h"

enum { CHUNK_DIGITS_MAX = 15 };

struct text {
	const char *start;
	size_t length;
};

struct request_head {
	bool is_version_1_1;
	unsigned hosts;
	unsigned framings; /* headers that say how long the body is */
	bool chunked;
	uint64_t body_size;
};

/* Gives a line without its CRLF. Other control characters are refused as soon as they are seen. */
static int read_line(struct buf *in, struct text *line)
{
	*line = (struct text){(const char *)in->data + in->position, 0};
	for (;; line->length++) {
		uint8_t byte = buf_get_u8(in);
		bool ends = byte == '\r';
		if (ends)
			byte = buf_get_u8(in);
		if (in->error)
			return -EAGAIN;
		if (ends)
			return byte == '\n' ? 0 : -EPROTO;
		if (iscntrl(byte) && byte != '\t')
			return -EPROTO;
	}
}

/* Returns what comes before the first `separator`, and leaves what comes after it. */
static struct text cut(struct text *text, char separator)
{
	const char *at = memchr(text->start, separator, text->length);
	struct text before = {text->start, at ? (size_t)(at - text->start) : text->length};
	size_t used = before.length + (at != NULL);
	*text = (struct text){text->start + used, text->length - used};
	return before;
}

static struct text trim(struct text text)
{
	while (text.length && isblank((unsigned char)text.start[0]))
		text = (struct text){text.start + 1, text.length - 1};
	while (text.length && isblank((unsigned char)text.start[text.length - 1]))
		text.length--;
	return text;
}

static bool is_word(struct text text, const char *word)
{
	return text.length == strlen(word) && strncasecmp(text.start, word, text.length) == 0;
}

static bool is_token(struct text text)
{
	for (size_t i = 0; i < text.length; i++)
		if (!isalnum((unsigned char)text.start[i]) && !strchr("!#$%&'*+-.^_`|~", text.start[i]))
			return false;
	return text.length > 0;
}

/* A target that names a host, as a proxy's does, would take the place of the Host header. */
static bool read_request_line(struct text line, struct request_head *head)
{
	struct text method = cut(&line, ' ');
	struct text target = cut(&line, ' ');
	head->is_version_1_1 = is_word(line, "HTTP/1.1");
	return is_token(method) && !is_word(method, "CONNECT") && target.length > 0 &&
	       (target.start[0] == '/' || is_word(target, "*")) &&
	       !memchr(target.start, '\t', target.length) &&
	       (head->is_version_1_1 || is_word(line, "HTTP/1.0"));
}

static bool read_header(struct text line, struct request_head *head, char host[HOST_NAME_SIZE])
{
	if (!memchr(line.start, ':', line.length))
		return false;
	struct text name = cut(&line, ':');
	struct text value = trim(line);
	if (is_word(name, "Host")) {
		struct text given = cut(&value, ':');
		uint64_t port;
		head->hosts++;
		return host_name_normalize(given.start, given.length, host) &&
		       (!value.length || decimal_parse(value.start, value.length, UINT16_MAX, &port));
	}
	if (is_word(name, "Content-Length")) {
		head->framings++;
		return decimal_parse(value.start, value.length, INT64_MAX, &head->body_size);
	}
	if (is_word(name, "Transfer-Encoding")) {
		head->framings++;
		head->chunked = true;
		return head->is_version_1_1 && is_word(value, "chunked");
	}
	return is_token(name);
}

static int inspect_head(struct inspector *inspector, struct buf *in, struct inspection *out)
{
	struct request_head head = {0};
	struct text line;
	int error = read_line(in, &line);
	/* A client of another protocol may send no line's end before it waits for an answer. */
	if (error)
		return line.length && !is_token(cut(&line, ' ')) ? -EPROTO : error;
	/* Some clients end a body with a spare one. */
	if (!line.length && inspector->expects == EXPECT_REQUEST) {
		out->cleared = in->position;
		return 0;
	}
	if (!read_request_line(line, &head))
		return -EPROTO;
	while (!(error = read_line(in, &line)) && line.length)
		if (!read_header(line, &head, out->name))
			return -EPROTO;
	if (error)
		return error;
	if (head.hosts != 1 || head.framings > 1)
		return -EPROTO;
	out->cleared = in->position + head.body_size;
	inspector->expects = head.chunked ? EXPECT_CHUNK : EXPECT_REQUEST;
	return 0;
}

/* Clients send no extensions after a chunk's size, and servers disagree on how to read them. */
static bool read_chunk_size(struct text line, uint64_t *size)
{
	*size = 0;
	for (size_t i = 0; i < line.length; i++) {
		int digit = tolower((unsigned char)line.start[i]);
		if (!isxdigit(digit) || i >= CHUNK_DIGITS_MAX)
			return false;
		*size = *size << 4 | (unsigned)(isdigit(digit) ? digit - '0' : digit - 'a' + 10);
	}
	return line.length > 0;
}

int inspect_http(struct inspector *inspector, struct buf text, struct inspection *out)
{
	if (inspector->expects == EXPECT_EITHER || inspector->expects == EXPECT_REQUEST)
		return inspect_head(inspector, &text, out);
	struct text line;
	int error = read_line(&text, &line);
	if (error)
		return error;

	uint64_t size = 0;
	if (inspector->expects == EXPECT_CHUNK ? !read_chunk_size(line, &size) : line.length != 0)
		return -EPROTO;
	out->cleared = text.position + size;
	if (inspector->expects == EXPECT_CHUNK)
		inspector->expects = size ? EXPECT_CHUNK_END : EXPECT_LAST_LINE;
	else
		inspector->expects = inspector->expects == EXPECT_CHUNK_END ? EXPECT_CHUNK : EXPECT_REQUEST;
	return 0;
}
