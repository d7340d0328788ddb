/*
 * The prototype of every syscall handler, made from the table. A row of the table is one of:
 *
 *   SYSCALL(name, FULL or PARTIAL, "what differs from Linux", KIND...)   long sys_name(struct task *, ...)
 *   REFUSED(name, errno, "why")                                          always fails, and is not logged
 *
 * A syscall without a row fails with ENOSYS and is logged once. Each argument's kind gives its C type,
 * how a trace shows it, and whether its memory is sent along with the call.
 */
#pragma once

#include "platform/uaddr.h"
#include "sentry/syscalls/kinds.h"

struct task;

#define SYSCALL(name, support, note, ...) \
	long sys_##name(struct task *task FOR_EACH_KIND(AS_PARAMETER, __VA_ARGS__));
#define REFUSED(name, error, note)
#define AS_PARAMETER(index, type, form, detail) , type
#include "sentry/syscalls/table.def"
#undef AS_PARAMETER
#undef REFUSED
#undef SYSCALL
