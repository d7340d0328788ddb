/* The syscall table at run time: what dispatch, tracing and the compatibility page read. */
#pragma once

#include "platform/platform.h"
#include "sentry/syscalls/kinds.h"

struct task;

struct syscall_argument {
	enum argument_form form;
	uint16_t detail;
};

struct syscall {
	enum { SUPPORT_ABSENT, SUPPORT_REFUSED, SUPPORT_PARTIAL, SUPPORT_FULL } support;
	int refusal; /* the errno of a refused call */
	long (*call)(struct task *task, const uint64_t args[SYSCALL_ARGS]);
	const char *note;
	struct syscall_argument arguments[SYSCALL_ARGS]; /* FORM_NONE after the last */
};

/* Any number has an entry, which is SUPPORT_ABSENT when the table has no row. */
const struct syscall *syscall_find(uint32_t number);

/* NULL for a number that Linux does not use. */
const char *syscall_name(uint32_t number);

/* Fills in what each call should bring along. */
void syscall_describe_prefetch(struct platform_options *options);

/* Runs one syscall for `task`, traces it if asked to, and returns its result. Can wait. */
long syscall_dispatch(struct task *task, uint32_t number, const uint64_t args[SYSCALL_ARGS]);
