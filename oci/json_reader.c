#include "oci/json_reader.h"

#include <inttypes.h>
#include <strings.h>
#include <unistd.h>
#include <yajl/yajl_parse.h>

#include "base/alloc.h"
#include "base/host.h"
#include "base/utf8.h"
#include "oci/host/files.h"
#include "oci/report.h"

#define UTF_16_MARK "\xff\xfe"

/* What yajl's tree cannot hold, or cannot free without deep recursion. */
struct syntax_check {
	int depth;
	const char *fault;
};

static int check_string(void *context, const unsigned char *text, size_t length)
{
	struct syntax_check *check = context;
	if (memchr(text, '\0', length))
		check->fault = "a string holds a NUL";
	return !check->fault;
}

static int accept_number(void *context, const char *text, size_t length)
{
	return true;
}

static int enter(void *context)
{
	struct syntax_check *check = context;
	if (++check->depth > JSON_DEPTH_MAX)
		check->fault = "values are nested too deeply";
	return !check->fault;
}

static int leave(void *context)
{
	struct syntax_check *check = context;
	check->depth--;
	return true;
}

static int refuse_at(const char *name, const char *text, size_t offset, const char *cause)
{
	size_t line = 1;
	size_t column = 0;
	for (size_t i = 0; i < offset; i++) {
		bool after_newline = i > 0 && text[i - 1] == '\n';
		line += after_newline;
		column = after_newline ? 1 : column + 1;
	}
	return refuse("%s:%zu:%zu: %.*s", name, line, MAX(column, 1), (int)strcspn(cause, "\n"), cause);
}

/* yajl's own words for the commonest slips do not name them. `offset` is just past what it refused. */
static const char *explain(const char *text, size_t size, size_t offset)
{
	if (strspn(text, JSON_SPACE) == size)
		return "the file is empty";
	size_t before = offset ? offset - 1 : 0;
	while (before && strchr(JSON_SPACE, text[before - 1]))
		before--;
	bool closes = offset && (text[offset - 1] == '}' || text[offset - 1] == ']');
	return closes && before && text[before - 1] == ',' ? "JSON allows no comma after the last item"
	                                                   : NULL;
}

/* yajl's tree parser does not say where a fault is, so its stream parser goes first. */
static int check_syntax(const char *name, const char *text, size_t size)
{
	static const yajl_callbacks callbacks = {
		.yajl_number = accept_number,
		.yajl_string = check_string,
		.yajl_map_key = check_string,
		.yajl_start_map = enter,
		.yajl_end_map = leave,
		.yajl_start_array = enter,
		.yajl_end_array = leave,
	};
	struct syntax_check check = {0};
	yajl_handle parser = need(yajl_alloc(&callbacks, NULL, &check));
	yajl_status status = yajl_parse(parser, (const unsigned char *)text, size);
	size_t offset = status == yajl_status_ok ? size : MIN(size, yajl_get_bytes_consumed(parser));
	if (status == yajl_status_ok)
		status = yajl_complete_parse(parser);
	int error = 0;
	if (status != yajl_status_ok) {
		unsigned char *cause = need(yajl_get_error(parser, false, NULL, 0));
		error = refuse_at(name, text, offset, check.fault ?: explain(text, size, offset) ?: (const char *)cause);
		yajl_free_error(parser, cause);
	}
	yajl_free(parser);
	return error;
}

static struct json_document new_document(const char *name)
{
	return (struct json_document){
		.name = need(alloc_string(name)),
		.text = buf_growing(JSON_SIZE_MAX),
	};
}

static int build_tree(struct json_document *document)
{
	const char *text = buf_text(&document->text);
	if (!strncmp(text, UTF_16_MARK, strlen(UTF_16_MARK)))
		return refuse("%s:1:1: the file is in UTF-16; save it as UTF-8", document->name);
	size_t skipped = (size_t)(utf8_skip_mark(text) - text);
	int error = check_syntax(document->name, text + skipped, document->text.size - skipped);
	if (!error)
		document->tree = need(yajl_tree_parse(text + skipped, NULL, 0));
	return error;
}

int json_parse(struct json_document *document, const char *name, const char *text, size_t size)
{
	*document = new_document(name);
	buf_put(&document->text, text, size);
	return document->text.error ? fail(document->text.error, "cannot read %s", name)
	                            : build_tree(document);
}

int json_load_descriptor(struct json_document *document, const char *name, int fd)
{
	*document = new_document(name);
	int error = descriptor_load(fd, &document->text);
	return error ? fail(error, "cannot read %s", name) : build_tree(document);
}

int json_load(struct json_document *document, const char *path)
{
	if (!strcmp(path, "-"))
		return json_load_descriptor(document, "standard input", STDIN_FILENO);
	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	return fd < 0 ? fail_host("cannot read %s", path) : json_load_descriptor(document, path, fd);
}

void json_document_free(struct json_document *document)
{
	arena_free(&document->arena);
	buf_free(&document->text);
	yajl_tree_free(take(document->tree));
	alloc_free(take(document->name));
}

void json_fail(struct json json, const char *format, ...)
{
	if (json.document->error)
		return;
	char cause[LOG_MESSAGE_MAX / 2];
	va_list args;
	va_start(args, format);
	vsnprintf(cause, sizeof(cause), format, args);
	va_end(args);
	json.document->error =
		refuse("%s: %s%s%s", json.document->name, json.field, *json.field ? ": " : "", cause);
}

static printf_like(3, 4) struct json descend(struct json from, yajl_val value, const char *format, ...)
{
	size_t length = strlen(from.field);
	va_list args;
	va_start(args, format);
	vsnprintf(from.field + length, sizeof(from.field) - length, format, args);
	va_end(args);
	from.value = YAJL_IS_NULL(value) ? NULL : value;
	return from;
}

/* False if it is absent, or of another type, which is a fault. */
static bool has_type(struct json json, yajl_type type, const char *description)
{
	if (json.value && json.value->type != type)
		json_fail(json, "must be %s", description);
	return json.value && json.value->type == type;
}

struct json json_root(struct json_document *document)
{
	return (struct json){document, YAJL_IS_NULL(document->tree) ? NULL : document->tree, ""};
}

struct json json_member(struct json object, const char *key)
{
	int (*compare)(const char *, const char *) = object.document->ignores_case ? strcasecmp : strcmp;
	yajl_val found = NULL;
	if (has_type(object, yajl_t_object, "an object"))
		for (size_t i = 0; i < object.value->u.object.len; i++)
			if (!compare(object.value->u.object.keys[i], key))
				found = object.value->u.object.values[i]; /* the last counts, as in Go */
	return descend(object, found, "%s%s", *object.field ? "." : "", key);
}

size_t json_length(struct json array)
{
	return has_type(array, yajl_t_array, "an array") ? array.value->u.array.len : 0;
}

struct json json_item(struct json array, size_t index)
{
	return descend(array, index < json_length(array) ? array.value->u.array.values[index] : NULL, "[%zu]",
	               index);
}

struct json json_required(struct json json)
{
	if (!json.value)
		json_fail(json, "is missing");
	return json;
}

bool json_has_content(struct json json)
{
	if (!json.value)
		return false;
	if (json.value->type == yajl_t_string)
		return *json.value->u.string;
	if (json.value->type == yajl_t_array)
		return json.value->u.array.len;
	return json.value->type != yajl_t_object || json.value->u.object.len;
}

const char *json_string(struct json json, const char *fallback)
{
	return has_type(json, yajl_t_string, "a string") ? json.value->u.string : fallback;
}

const char *json_optional_text(struct json json)
{
	return json_has_content(json) ? json_string(json, NULL) : NULL;
}

bool json_bool(struct json json)
{
	if (json.value && !YAJL_IS_TRUE(json.value) && !YAJL_IS_FALSE(json.value))
		json_fail(json, "must be true or false");
	return YAJL_IS_TRUE(json.value);
}

/* Reads the number's own text, since yajl's integers stop short of the highest limits. */
uint64_t json_unsigned(struct json json, uint64_t most, uint64_t fallback)
{
	if (!has_type(json, yajl_t_number, "a number"))
		return fallback;
	const char *text = json.value->u.number.r;
	char *end;
	errno = 0;
	uint64_t number = strtoull(text, &end, 10);
	if (*text != '-' && !*end && !errno && number <= most)
		return number;
	json_fail(json, "must be a whole number from 0 to %" PRIu64, most);
	return fallback;
}

int64_t json_signed(struct json json, int64_t least, int64_t most, int64_t fallback)
{
	if (!has_type(json, yajl_t_number, "a number"))
		return fallback;
	int64_t number = json.value->u.number.i;
	if (YAJL_IS_INTEGER(json.value) && number >= least && number <= most)
		return number;
	json_fail(json, "must be a whole number from %" PRId64 " to %" PRId64, least, most);
	return fallback;
}

const char **json_strings(struct json array)
{
	size_t count = json_length(array);
	const char **strings = json_allocate(array, const char *, count + 1);
	for (size_t i = 0; i < count; i++)
		strings[i] = json_string(json_required(json_item(array, i)), "");
	return strings;
}

const char **json_keys(struct json object)
{
	size_t count = has_type(object, yajl_t_object, "an object") ? object.value->u.object.len : 0;
	const char **keys = json_allocate(object, const char *, count + 1);
	for (size_t i = 0; i < count; i++)
		keys[i] = object.value->u.object.keys[i];
	return keys;
}

const struct setting *json_settings(struct json object, size_t *count)
{
	*count = has_type(object, yajl_t_object, "an object") ? object.value->u.object.len : 0;
	struct setting *settings = json_allocate(object, struct setting, *count);
	for (size_t i = 0; i < *count; i++) {
		settings[i].name = object.value->u.object.keys[i];
		struct json value =
			descend(object, object.value->u.object.values[i], ".%s", settings[i].name);
		settings[i].value = json_string(value, "");
	}
	return settings;
}

const char *json_absolute_path(struct json json)
{
	const char *path = json_string(json_required(json), "/");
	if (*path != '/')
		json_fail(json, "must be an absolute path, not \"%s\"", path);
	return path;
}
