/* Turns a program file into a new address space that is ready to run: the part of execve that can still fail.
 */
#pragma once

#include "base/buf.h"
#include "sentry/mm/mm.h"

enum {
	LOADER_STRING_MAX = 32 * 4096,   /* one argument or variable, with its NUL */
	LOADER_STRINGS_MAX = 6 << 20,    /* all of them; a quarter of RLIMIT_STACK, if that is less */
	LOADER_INTERPRETER_DEPTH_MAX = 5 /* scripts that name scripts */
};

/* Strings end to end, each with its NUL. */
struct string_vector {
	struct buf bytes;
	size_t count;
};

struct load_request {
	struct file *file;        /* from vfs_open_executable */
	const char *name;         /* as AT_EXECFN and a script's interpreter see it */
	bool name_closes_on_exec; /* it is /dev/fd/N of such a descriptor, so a script cannot run */
	const struct string_vector *arguments;
	const struct string_vector *environment;
};

/* The caller owns all three. */
struct image {
	struct mm *mm;
	struct context *context; /* its registers are set for the program's first instruction */
	struct creds *creds;     /* after set-id bits and the rules for capabilities */
	bool secure;             /* AT_SECURE: the program gained privilege */
};

/* Drops what has not been taken from an image, which may be zeroed. Can wait. */
void image_release(struct image *image);
#define auto_image __attribute__((cleanup(image_release)))

/* Leaves `task` as it was, and needs neither its mm nor its context. Can wait. */
must_check int loader_load(struct task *task, const struct load_request *request, struct image *image);
