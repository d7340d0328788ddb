#include "sentry/trace/arguments.h"

#include <fcntl.h>

#include "sentry/abi/syscall_numbers.h"
#include "sentry/mm/guest.h"
#include "sentry/syscalls/table.h"
#include "sentry/trace/details.h"

enum { SHOWN_ELEMENTS = 16 };

static enum argument_form form_of(const struct call *call, unsigned index)
{
	const struct syscall *syscall = syscall_find(call->number);
	return syscall->call ? syscall->arguments[index].form : FORM_HEX64;
}

unsigned call_argument_count(const struct call *call)
{
	unsigned count = 0;
	while (count < SYSCALL_ARGS && form_of(call, count) != FORM_NONE)
		count++;
	return count;
}

bool call_has_filled(const struct call *call, unsigned index)
{
	bool is_output =
		form_of(call, index) == FORM_OUT_BYTES || detail_find(call->number, index)->is_output;
	bool found_no_child = call->number == NR_wait4 && call->result == 0;
	return is_output && call->has_returned && call->result >= 0 && !found_no_child;
}

static void put_strings(struct buf *out, struct task *task, struct uaddr vector)
{
	for (uint64_t i = 0;; i++) {
		struct uaddr string;
		bool readable = !guest_get(task, uaddr_add(vector, i * sizeof(string)), &string);
		if (!readable && i == 0) {
			put_address(out, vector);
			return;
		}
		buf_put_text(out, i ? "" : "[");
		if (!readable || uaddr_is_null(string))
			break;
		buf_put_text(out, i ? ", " : "");
		if (i == SHOWN_ELEMENTS) {
			buf_put_text(out, "...");
			break;
		}
		put_guest_string(out, task, string);
	}
	buf_put_u8(out, ']');
}

static void put_pointed_to(const struct call *call, unsigned index, struct buf *out)
{
	struct uaddr address = uaddr_at(call->args[index]);
	enum argument_form form = form_of(call, index);
	bool is_first_vector = form == FORM_STRINGS && form_of(call, index - 1) != FORM_STRINGS;

	if (form == FORM_STRING)
		put_guest_string(out, call->task, address);
	else if (is_first_vector) /* the second is an environment, which often holds secrets */
		put_strings(out, call->task, address);
	else if (form == FORM_IN_BYTES)
		put_guest_bytes(out, call->task, address, call->args[index + 1]);
	else if (form == FORM_OUT_BYTES && call_has_filled(call, index))
		put_guest_bytes(out, call->task, address, (uint64_t)call->result);
	else
		put_address(out, address);
}

static void put_by_form(const struct call *call, unsigned index, struct buf *out)
{
	uint64_t word = call->args[index];
	enum argument_form form = form_of(call, index);
	if (form == FORM_DIRFD && (int)word == AT_FDCWD) {
		buf_put_text(out, "AT_FDCWD");
		return;
	}
	switch (form) {
	case FORM_INT:
	case FORM_FD:
	case FORM_DIRFD:
		buf_printf(out, "%d", (int)word);
		break;
	case FORM_UINT:
		buf_printf(out, "%u", (unsigned)word);
		break;
	case FORM_LONG:
		buf_printf(out, "%ld", (int64_t)word);
		break;
	case FORM_ULONG:
		buf_printf(out, "%lu", word);
		break;
	case FORM_HEX:
	case FORM_HEX64:
		buf_printf(out, "%#lx", form == FORM_HEX ? (uint32_t)word : word);
		break;
	case FORM_MODE:
		buf_printf(out, "%#o", (uint16_t)word);
		break;
	case FORM_SIGNAL:
		put_signal_name(out, (int)word);
		break;
	default:
		put_pointed_to(call, index, out);
	}
}

static void put_in_memory(struct buf *out, struct task *task, const struct shape *shape, struct uaddr address,
                          size_t size)
{
	uint64_t copy[SHAPE_SIZE_MAX / sizeof(uint64_t)] = {0};
	INVARIANT(size <= sizeof(copy));
	if (uaddr_is_null(address) || guest_read(task, address, copy, size))
		put_address(out, address);
	else
		shape->put(out, &(struct value){task, shape, copy, size});
}

static void put_array(struct buf *out, struct task *task, const struct shape *shape, struct uaddr address,
                      uint64_t count)
{
	buf_put_u8(out, '[');
	for (uint64_t i = 0; i < MIN(count, (uint64_t)SHOWN_ELEMENTS); i++) {
		buf_put_text(out, i ? ", " : "");
		put_in_memory(out, task, shape, uaddr_add(address, i * shape->size), shape->size);
	}
	buf_put_text(out, count > SHOWN_ELEMENTS ? ", ...]" : "]");
}

static void put_by_detail(const struct call *call, unsigned index, const struct detail *detail,
                          struct buf *out)
{
	const struct shape *shape = detail->shape;
	struct uaddr address = uaddr_at(call->args[index]);
	switch (detail->extent) {
	case DETAIL_REGISTER:
		shape->put(out, &(struct value){call->task, shape, &call->args[index],
		                                form_of(call, index) == FORM_HEX64 ? sizeof(uint64_t)
		                                                                   : sizeof(uint32_t)});
		break;
	case DETAIL_ONE:
		put_in_memory(out, call->task, shape, address, shape->size);
		break;
	case DETAIL_SIZED_BY_NEXT:
		put_in_memory(out, call->task, shape, address,
		              MIN(shape->size, (uint32_t)call->args[index + 1]));
		break;
	case DETAIL_PAIR:
		put_array(out, call->task, shape, address, 2);
		break;
	case DETAIL_COUNTED_BY_NEXT:
		put_array(out, call->task, shape, address, (uint32_t)call->args[index + 1]);
		break;
	case DETAIL_COUNTED_BY_RESULT:
		put_array(out, call->task, shape, address, (uint64_t)call->result);
		break;
	}
}

void call_put_argument(const struct call *call, unsigned index, struct buf *out)
{
	const struct detail *detail = detail_find(call->number, index);
	if (!detail->shape)
		put_by_form(call, index, out);
	else if (detail->extent != DETAIL_REGISTER &&
	         (!call->args[index] || (detail->is_output && !call_has_filled(call, index))))
		put_address(out, uaddr_at(call->args[index]));
	else
		put_by_detail(call, index, detail, out);
}
