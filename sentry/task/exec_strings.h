/* Collecting execve's arguments and environment. Nothing here waits. */
#pragma once

#include "sentry/loader/loader.h"

struct exec_strings {
	struct string_vector arguments;
	struct string_vector environment;
};

struct exec_strings exec_strings_empty(void);
void exec_strings_free(struct exec_strings *strings);
#define auto_exec_strings __attribute__((cleanup(exec_strings_free)))

/* A vector ends with a null pointer, and a null vector is empty. -E2BIG beyond the loader's limits. */
must_check int exec_strings_from_guest(struct exec_strings *strings, struct task *task,
                                       struct uaddr arguments, struct uaddr environment);
must_check int exec_strings_from_kernel(struct exec_strings *strings, const char *const *arguments,
                                        const char *const *environment);
