/* Writing JSON, over yajl. A `key` is NULL for the whole document and for the items of an array. */
#pragma once

#include <yajl/yajl_gen.h>

#include "base/compiler.h"

enum { TIMESTAMP_SIZE = 48 };

struct json_writer {
	yajl_gen generator;
	bool indented;
};

struct json_writer json_writer_create(bool indented);
void json_writer_free(struct json_writer *writer);
#define auto_json_writer __attribute__((cleanup(json_writer_free)))

void json_open_object(struct json_writer *writer, const char *key);
void json_close_object(struct json_writer *writer);
void json_open_array(struct json_writer *writer, const char *key);
void json_close_array(struct json_writer *writer);

/* For a value that is known to be UTF-8, or that must be read back byte for byte. */
void json_put_string(struct json_writer *writer, const char *key, const char *value);

/* Any bytes, as a string in which U+FFFD stands for those that are not UTF-8. NULL is put as null. */
void json_put_bytes(struct json_writer *writer, const char *key, const void *bytes, size_t size);
void json_put_text(struct json_writer *writer, const char *key, const char *text);

void json_put_number(struct json_writer *writer, const char *key, int64_t value);
void json_put_unsigned(struct json_writer *writer, const char *key, uint64_t value);

/* `text` must be a number as JSON spells it. */
void json_put_numeral(struct json_writer *writer, const char *key, const char *text);
void json_put_bool(struct json_writer *writer, const char *key, bool value);

/* Puts an array. `values` ends with NULL. */
void json_put_strings(struct json_writer *writer, const char *key, const char *const *values);
#define JSON_PUT_STRINGS(writer, key, ...) \
	json_put_strings(writer, key, (const char *const[]){__VA_ARGS__, NULL})

/* The finished document, which the writer owns. */
const char *json_writer_text(struct json_writer *writer);

/* Writes the document and a newline in one piece. Silent. */
must_check int json_write(struct json_writer *writer, int fd);

/* Nanoseconds since 1970, as RFC 3339 spells them. */
void json_format_time(int64_t time, char text[TIMESTAMP_SIZE]);
