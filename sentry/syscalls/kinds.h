/* The kinds of argument that a row of the syscall table can name. Each is a C type, a form and a detail. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum argument_form {
	FORM_NONE,
	FORM_INT,
	FORM_UINT,
	FORM_LONG,
	FORM_ULONG,
	FORM_HEX,
	FORM_HEX64,
	FORM_FD,
	FORM_DIRFD,
	FORM_MODE,
	FORM_SIGNAL,
	FORM_POINTER,
	FORM_STRING,
	FORM_STRINGS,
	FORM_IN,
	FORM_IN_BYTES,
	FORM_OUT_BYTES,
};

#define KIND_INT int, FORM_INT, 0
#define KIND_UINT unsigned, FORM_UINT, 0
#define KIND_LONG int64_t, FORM_LONG, 0
#define KIND_ULONG uint64_t, FORM_ULONG, 0
#define KIND_SIZE size_t, FORM_ULONG, 0
#define KIND_FLAGS int, FORM_HEX, 0
#define KIND_UFLAGS unsigned, FORM_HEX, 0
#define KIND_WORD uint64_t, FORM_HEX64, 0 /* 64 bits of flags, or of any meaning */
#define KIND_FD int, FORM_FD, 0
#define KIND_DIRFD int, FORM_DIRFD, 0
#define KIND_MODE unsigned, FORM_MODE, 0
#define KIND_SIGNAL int, FORM_SIGNAL, 0
#define KIND_POINTER struct uaddr, FORM_POINTER, 0
#define KIND_STRINGS struct uaddr, FORM_STRINGS, 0     /* a vector such as argv */
#define KIND_OUT_BYTES struct uaddr, FORM_OUT_BYTES, 0 /* the result is their count */

/* The memory of the first two arguments of these kinds is sent along with the call. */
#define KIND_STRING struct uaddr, FORM_STRING, 0
#define KIND_IN(size) struct uaddr, FORM_IN, size
#define KIND_IN_BYTES struct uaddr, FORM_IN_BYTES, 0 /* the next argument is their count */

/* Expands to `each(index, type, form, detail)` for up to six kinds. */
#define FOR_EACH_KIND(each, ...) __VA_OPT__(KINDS_FROM_0(each, __VA_ARGS__))
#define KINDS_FROM_0(each, kind, ...) \
	WITH_KIND(each, 0, KIND_##kind) __VA_OPT__(KINDS_FROM_1(each, __VA_ARGS__))
#define KINDS_FROM_1(each, kind, ...) \
	WITH_KIND(each, 1, KIND_##kind) __VA_OPT__(KINDS_FROM_2(each, __VA_ARGS__))
#define KINDS_FROM_2(each, kind, ...) \
	WITH_KIND(each, 2, KIND_##kind) __VA_OPT__(KINDS_FROM_3(each, __VA_ARGS__))
#define KINDS_FROM_3(each, kind, ...) \
	WITH_KIND(each, 3, KIND_##kind) __VA_OPT__(KINDS_FROM_4(each, __VA_ARGS__))
#define KINDS_FROM_4(each, kind, ...) \
	WITH_KIND(each, 4, KIND_##kind) __VA_OPT__(KINDS_FROM_5(each, __VA_ARGS__))
#define KINDS_FROM_5(each, kind) WITH_KIND(each, 5, KIND_##kind)
#define WITH_KIND(each, index, ...) each(index, __VA_ARGS__)
