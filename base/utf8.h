/* Making text of bytes that a guest or a user chose. */
#pragma once

#include "base/buf.h"

/* Appends the bytes, with U+FFFD for each run that starts no character, as Unicode recommends. */
void utf8_put_repaired(struct buf *text, const uint8_t *bytes, size_t size);

/* Appends the text, with escapes for control characters and for bytes that start no character. */
void utf8_put_printable(struct buf *out, const char *text);

bool utf8_is_valid(const char *text);

/* The text after the byte order mark that some editors write, if it has one. */
const char *utf8_skip_mark(const char *text);

/* `size`, less a last character that was cut short. */
size_t utf8_whole_size(const uint8_t *bytes, size_t size);
