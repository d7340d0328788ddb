/* Quantities as people write them. Each parser is silent, and returns NULL or what is wrong with the text. */
#pragma once

#include "base/compiler.h"

/* Such as 4096, 512m, 512MiB, 512 MB or 1.5G. Units are powers of 1,024. Rounds down to a byte. */
must_check const char *size_parse(const char *text, uint64_t *bytes);

/* Such as 250ms, 1.5s or 1h30m. */
must_check const char *duration_parse(const char *text, uint64_t *nanoseconds);

/* A time, or a number of seconds. */
must_check const char *seconds_parse(const char *text, uint64_t *nanoseconds);

/* Such as 2 or 0.25, times `unit`. */
must_check const char *fraction_parse(const char *text, uint64_t unit, uint64_t *product);

/* A whole number, without a sign. */
must_check const char *count_parse(const char *text, uint64_t *count);

/* Whether it is the number of a user or a group. */
must_check bool id_parse(const char *text, uint32_t *id);

/* Whether it is one of the words of a form such as "a|b", and which. */
must_check bool choice_parse(const char *form, const char *word, unsigned *place);
