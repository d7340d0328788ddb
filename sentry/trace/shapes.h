/* How a trace shows a value that has been copied from the guest: a number, flags, a struct and so on. */
#pragma once

#include "platform/uaddr.h"
#include "sentry/trace/symbols.h"

struct task;

enum { SHAPE_SIZE_MAX = 512, SHOWN_BYTES = 32, SHOWN_STRING = 256 };

struct value {
	struct task *task; /* whose memory any pointers in it lead to */
	const struct shape *shape;
	const void *bytes;
	size_t size;
};

struct shape {
	void (*put)(struct buf *out, const struct value *value);
	size_t size; /* in memory, unless it is a field of a struct or a register */
	const struct symbol *symbols;
	const struct field *fields;
};

/* Each appends a value, or its address if it cannot be read. */
void put_address(struct buf *out, struct uaddr address);
void put_guest_bytes(struct buf *out, struct task *task, struct uaddr address, uint64_t count);
void put_guest_string(struct buf *out, struct task *task, struct uaddr address);

void put_signal_name(struct buf *out, int signal);

void put_symbols(struct buf *out, const struct value *value);
#define NAMED(list) (&(const struct shape){.put = put_symbols, .symbols = list##_symbols})

extern const struct shape int_shape, file_mode_shape, wait_status_shape, signal_set_shape,
	signal_action_shape, timespec_shape, timeval_shape, itimerspec_shape, stat_shape, statx_shape,
	rlimit_shape, utsname_shape, clone_arguments_shape, pollfd_shape, epoll_event_shape, io_segment_shape,
	socket_address_shape;
