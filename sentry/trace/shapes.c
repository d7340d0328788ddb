#include "sentry/trace/shapes.h"

#include <arpa/inet.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "sentry/abi/clone.h"
#include "sentry/abi/file.h"
#include "sentry/abi/poll.h"
#include "sentry/abi/socket.h"
#include "sentry/abi/system.h"
#include "sentry/mm/guest.h"
#include "sentry/mm/io.h"
#include "sentry/signal/signal.h"
#include "sentry/system/rlimits.h"

struct field {
	const char *name; /* as Linux's manual has it */
	size_t offset, size;
	const struct shape *shape;
};

void put_address(struct buf *out, struct uaddr address)
{
	if (uaddr_is_null(address))
		buf_put_text(out, "NULL");
	else
		buf_printf(out, "%#lx", address.raw);
}

static void put_quoted(struct buf *out, const void *bytes, size_t size, bool is_cut)
{
	buf_put_u8(out, '"');
	buf_put_escaped(out, bytes, size);
	buf_put_text(out, is_cut ? "\"..." : "\"");
}

void put_guest_bytes(struct buf *out, struct task *task, struct uaddr address, uint64_t count)
{
	uint8_t bytes[SHOWN_BYTES];
	size_t size = MIN(count, sizeof(bytes));
	if (uaddr_is_null(address) || guest_read(task, address, bytes, size))
		put_address(out, address);
	else
		put_quoted(out, bytes, size, size < count);
}

void put_guest_string(struct buf *out, struct task *task, struct uaddr address)
{
	char text[SHOWN_STRING];
	long length = guest_read_string(task, address, text, sizeof(text));
	if (length == -EFAULT)
		put_address(out, address);
	else
		put_quoted(out, text, length < 0 ? sizeof(text) : (size_t)length, length < 0);
}

void put_signal_name(struct buf *out, int signal)
{
	if (!signal_is_valid(signal))
		buf_printf(out, "%d", signal);
	else if (signal >= SIGNAL_REALTIME_MIN)
		buf_printf(out, "SIGRT_%d", signal - SIGNAL_REALTIME_MIN);
	else
		buf_printf(out, "SIG%s", sigabbrev_np(signal));
}

static uint64_t number_of(const struct value *value)
{
	uint64_t number = 0;
	memcpy(&number, value->bytes, MIN(value->size, sizeof(number)));
	return number;
}

static void put_signed(struct buf *out, const struct value *value)
{
	uint64_t number = number_of(value);
	buf_printf(out, "%ld", value->size == sizeof(int32_t) ? (int32_t)number : (int64_t)number);
}

static void put_hex(struct buf *out, const struct value *value)
{
	buf_printf(out, "%#lx", number_of(value));
}

static void put_limit(struct buf *out, const struct value *value)
{
	if (number_of(value) == RLIMIT_UNLIMITED)
		buf_put_text(out, "RLIM_INFINITY");
	else
		buf_printf(out, "%lu", number_of(value));
}

static void put_text(struct buf *out, const struct value *value)
{
	put_quoted(out, value->bytes, strnlen(value->bytes, value->size), false);
}

void put_symbols(struct buf *out, const struct value *value)
{
	symbols_put(out, value->shape->symbols, number_of(value));
}

static void put_file_mode(struct buf *out, const struct value *value)
{
	uint64_t mode = number_of(value);
	symbols_put(out, file_type_symbols, mode & S_IFMT);
	buf_printf(out, "|%#lo", mode & ALLPERMS);
}

static void put_wait_status(struct buf *out, const struct value *value)
{
	int status = (int)number_of(value);
	if (WIFEXITED(status)) {
		buf_printf(out, "{exited %d}", WEXITSTATUS(status));
	} else if (WIFCONTINUED(status)) {
		buf_put_text(out, "{continued}");
	} else {
		buf_put_text(out, WIFSTOPPED(status) ? "{stopped by " : "{killed by ");
		put_signal_name(out, WIFSTOPPED(status) ? WSTOPSIG(status) : WTERMSIG(status));
		buf_put_u8(out, '}');
	}
}

/* A set that is more than half full is shown by what it lacks. */
static void put_signal_set(struct buf *out, const struct value *value)
{
	uint64_t set = number_of(value);
	bool inverted = __builtin_popcountll(set) > SIGNAL_MAX / 2;
	buf_put_text(out, inverted ? "~[" : "[");
	for (set = inverted ? ~set : set; set; set &= set - 1) {
		put_signal_name(out, __builtin_ctzll(set) + 1);
		buf_put_text(out, set & (set - 1) ? " " : "");
	}
	buf_put_u8(out, ']');
}

static void put_struct(struct buf *out, const struct value *value)
{
	for (const struct field *field = value->shape->fields; field->name; field++) {
		buf_printf(out, "%s%s=", field == value->shape->fields ? "{" : ", ", field->name);
		field->shape->put(out, &(struct value){value->task, field->shape,
		                                       (const uint8_t *)value->bytes + field->offset,
		                                       field->size});
	}
	buf_put_u8(out, '}');
}

static void put_io_segment(struct buf *out, const struct value *value)
{
	const struct io_segment *segment = value->bytes;
	buf_put_text(out, "{iov_base=");
	put_guest_bytes(out, value->task, segment->base, segment->size);
	buf_printf(out, ", iov_len=%lu}", segment->size);
}

static void put_internet_address(struct buf *out, int family, const void *address, uint16_t port)
{
	char text[INET6_ADDRSTRLEN];
	buf_printf(out, ", %s, port %u", inet_ntop(family, address, text, sizeof(text)), ntohs(port));
}

/* The bytes after `size` are zeroes. */
static void put_socket_address(struct buf *out, const struct value *value)
{
	const union {
		struct abi_sockaddr_un local;
		struct abi_sockaddr_in v4;
		struct abi_sockaddr_in6 v6;
	} *address = value->bytes;
	const char *path = address->local.path;
	size_t path_size = MAX(value->size, sizeof(address->local.family)) - sizeof(address->local.family);

	buf_put_u8(out, '{');
	symbols_put(out, family_symbols, address->local.family);
	if (address->local.family == AF_INET) {
		put_internet_address(out, AF_INET, &address->v4.address, address->v4.port);
	} else if (address->local.family == AF_INET6) {
		put_internet_address(out, AF_INET6, address->v6.address, address->v6.port);
	} else if (address->local.family == AF_UNIX) {
		buf_put_text(out, ", ");
		put_quoted(out, path, *path ? strnlen(path, path_size) : path_size, false);
	}
	buf_put_u8(out, '}');
}

const struct shape int_shape = {.put = put_signed, .size = sizeof(int32_t)};
const struct shape file_mode_shape = {.put = put_file_mode};
const struct shape wait_status_shape = {.put = put_wait_status, .size = sizeof(int32_t)};
const struct shape signal_set_shape = {.put = put_signal_set, .size = sizeof(uint64_t)};
const struct shape io_segment_shape = {.put = put_io_segment, .size = sizeof(struct io_segment)};
const struct shape socket_address_shape = {.put = put_socket_address, .size = sizeof(struct abi_sockaddr_un)};
static const struct shape hex_shape = {.put = put_hex}, limit_shape = {.put = put_limit},
			  text_shape = {.put = put_text};

/* clang-format off */
#define FIELD(type, member, name, shape) \
	{name, offsetof(struct type, member), sizeof(((struct type *)0)->member), shape}
#define STRUCT(type, ...) \
	{.put = put_struct, .size = sizeof(struct type), .fields = (const struct field[]){__VA_ARGS__, {0}}}

const struct shape signal_action_shape = STRUCT(signal_action,
	FIELD(signal_action, handler, "sa_handler", NAMED(handler)),
	FIELD(signal_action, mask, "sa_mask", &signal_set_shape),
	FIELD(signal_action, flags, "sa_flags", NAMED(signal_action)));
const struct shape timespec_shape = STRUCT(abi_timespec,
	FIELD(abi_timespec, seconds, "tv_sec", &int_shape),
	FIELD(abi_timespec, nanoseconds, "tv_nsec", &int_shape));
const struct shape timeval_shape = STRUCT(abi_timeval,
	FIELD(abi_timeval, seconds, "tv_sec", &int_shape),
	FIELD(abi_timeval, microseconds, "tv_usec", &int_shape));
const struct shape itimerspec_shape = STRUCT(abi_itimerspec,
	FIELD(abi_itimerspec, interval, "it_interval", &timespec_shape),
	FIELD(abi_itimerspec, value, "it_value", &timespec_shape));
const struct shape stat_shape = STRUCT(abi_stat,
	FIELD(abi_stat, mode, "st_mode", &file_mode_shape),
	FIELD(abi_stat, size, "st_size", &int_shape));
const struct shape statx_shape = STRUCT(abi_statx,
	FIELD(abi_statx, mode, "stx_mode", &file_mode_shape),
	FIELD(abi_statx, size, "stx_size", &int_shape));
const struct shape rlimit_shape = STRUCT(resource_limit,
	FIELD(resource_limit, soft, "rlim_cur", &limit_shape),
	FIELD(resource_limit, hard, "rlim_max", &limit_shape));
const struct shape utsname_shape = STRUCT(abi_utsname,
	FIELD(abi_utsname, node, "nodename", &text_shape),
	FIELD(abi_utsname, release, "release", &text_shape));
const struct shape clone_arguments_shape = STRUCT(clone_arguments,
	FIELD(clone_arguments, flags, "flags", NAMED(clone)),
	FIELD(clone_arguments, exit_signal, "exit_signal", &int_shape),
	FIELD(clone_arguments, stack, "stack", &hex_shape),
	FIELD(clone_arguments, stack_size, "stack_size", &hex_shape));
const struct shape pollfd_shape = STRUCT(abi_pollfd,
	FIELD(abi_pollfd, fd, "fd", &int_shape),
	FIELD(abi_pollfd, events, "events", NAMED(poll)),
	FIELD(abi_pollfd, revents, "revents", NAMED(poll)));
const struct shape epoll_event_shape = STRUCT(abi_epoll_event,
	FIELD(abi_epoll_event, events, "events", NAMED(epoll)),
	FIELD(abi_epoll_event, data, "data", &hex_shape));
/* clang-format on */
