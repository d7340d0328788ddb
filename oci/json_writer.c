#include "oci/json_writer.h"

#include <time.h>

#include "base/alloc.h"
#include "base/host.h"
#include "base/utf8.h"
#include "oci/report.h"

struct json_writer json_writer_create(bool indented)
{
	struct json_writer writer = {need(yajl_gen_alloc(NULL)), indented};
	yajl_gen_config(writer.generator, yajl_gen_beautify, indented);
	yajl_gen_config(writer.generator, yajl_gen_indent_string, "  ");
	return writer;
}

void json_writer_free(struct json_writer *writer)
{
	yajl_gen_free(writer->generator);
}

static void put_text(struct json_writer *writer, const char *text)
{
	if (text)
		INVARIANT(!yajl_gen_string(writer->generator, (const unsigned char *)text, strlen(text)));
}

void json_open_object(struct json_writer *writer, const char *key)
{
	put_text(writer, key);
	INVARIANT(!yajl_gen_map_open(writer->generator));
}

void json_close_object(struct json_writer *writer)
{
	INVARIANT(!yajl_gen_map_close(writer->generator));
}

void json_open_array(struct json_writer *writer, const char *key)
{
	put_text(writer, key);
	INVARIANT(!yajl_gen_array_open(writer->generator));
}

void json_close_array(struct json_writer *writer)
{
	INVARIANT(!yajl_gen_array_close(writer->generator));
}

void json_put_string(struct json_writer *writer, const char *key, const char *value)
{
	put_text(writer, key);
	put_text(writer, value);
}

void json_put_bytes(struct json_writer *writer, const char *key, const void *bytes, size_t size)
{
	put_text(writer, key);
	if (!bytes) {
		INVARIANT(!yajl_gen_null(writer->generator));
		return;
	}
	auto_buf struct buf text = buf_growing(SIZE_MAX);
	utf8_put_repaired(&text, bytes, size);
	const void *repaired = buf_text(&text);
	INVARIANT(!yajl_gen_string(writer->generator, need(text.error ? NULL : (void *)repaired), text.size));
}

void json_put_text(struct json_writer *writer, const char *key, const char *text)
{
	json_put_bytes(writer, key, text, text ? strlen(text) : 0);
}

void json_put_number(struct json_writer *writer, const char *key, int64_t value)
{
	put_text(writer, key);
	INVARIANT(!yajl_gen_integer(writer->generator, value));
}

void json_put_bool(struct json_writer *writer, const char *key, bool value)
{
	put_text(writer, key);
	INVARIANT(!yajl_gen_bool(writer->generator, value));
}

void json_put_strings(struct json_writer *writer, const char *key, const char *const *values)
{
	json_open_array(writer, key);
	for (; *values; values++)
		put_text(writer, *values);
	json_close_array(writer);
}

void json_put_numeral(struct json_writer *writer, const char *key, const char *text)
{
	put_text(writer, key);
	INVARIANT(!yajl_gen_number(writer->generator, text, strlen(text)));
}

void json_put_unsigned(struct json_writer *writer, const char *key, uint64_t value)
{
	char text[sizeof("18446744073709551615")];
	snprintf(text, sizeof(text), "%lu", value);
	json_put_numeral(writer, key, text);
}

const char *json_writer_text(struct json_writer *writer)
{
	const unsigned char *text;
	size_t size;
	INVARIANT(!yajl_gen_get_buf(writer->generator, &text, &size));
	return (const char *)text;
}

int json_write(struct json_writer *writer, int fd)
{
	auto_free char *line =
		need(alloc_printf("%s%s", json_writer_text(writer), writer->indented ? "" : "\n"));
	return host_write_all(fd, line, strlen(line));
}

void json_format_time(int64_t time, char text[TIMESTAMP_SIZE])
{
	time_t seconds = time / NS_PER_SECOND;
	struct tm parts;
	gmtime_r(&seconds, &parts);
	size_t length = strftime(text, TIMESTAMP_SIZE, "%Y-%m-%dT%H:%M:%S", &parts);
	snprintf(text + length, TIMESTAMP_SIZE - length, ".%09dZ", (int)(time % NS_PER_SECOND));
}
