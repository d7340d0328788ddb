/* Linux's structs for signals on x86-64. */
#pragma once

#include <signal.h>
#include <stdint.h>

/* SIGRTMIN in the host's headers leaves out the signals that its libc keeps for itself. */
enum { SIGNAL_REALTIME_MIN = 32, SIGNAL_MAX = 64 };

#define HANDLER_DEFAULT UINT64_C(0)
#define HANDLER_IGNORE UINT64_C(1)
#define ACTION_EXPOSE_TAGBITS UINT64_C(0x800)
#define ACTION_RESTORER UINT64_C(0x04000000)
#define STACK_AUTODISARM (UINT32_C(1) << 31)

struct signal_action {
	uint64_t handler;
	uint64_t flags;
	uint64_t restorer;
	uint64_t mask;
};
_Static_assert(sizeof(struct signal_action) == 32, "struct sigaction");

struct signal_stack {
	uint64_t base;
	uint32_t flags;
	uint32_t padding;
	uint64_t size;
};
_Static_assert(sizeof(struct signal_stack) == 24, "stack_t");

/* The start of a siginfo_t, which is all that Linux keeps of one. A guest sees it padded with zeroes. */
struct signal_info {
	int32_t signal;
	int32_t error;
	int32_t code;
	int32_t padding;
	union {
		uint64_t words[4];
		struct {
			int32_t pid;
			uint32_t uid;
			uint64_t value;
		} sender;
		struct {
			int32_t id;
			int32_t overrun;
			uint64_t value;
		} timer;
		struct {
			int32_t pid;
			uint32_t uid;
			int32_t status;
			int32_t padding;
			int64_t user_ticks;
			int64_t system_ticks;
		} child;
		struct {
			uint64_t address;
		} fault;
		struct {
			int64_t band;
			int32_t fd;
		} poll;
		struct {
			uint64_t call_address;
			int32_t number;
			uint32_t architecture;
		} syscall;
	};
};
_Static_assert(sizeof(struct signal_info) == 48, "kernel_siginfo");

struct padded_signal_info {
	struct signal_info info;
	uint8_t padding[80];
};
_Static_assert(sizeof(struct padded_signal_info) == 128, "siginfo_t");

struct signalfd_record {
	uint32_t signal;
	int32_t error, code;
	uint32_t pid, uid;
	int32_t fd;
	uint32_t timer_id, band, overrun, trap_number;
	int32_t status, value_as_int;
	uint64_t value, user_ticks, system_ticks, address;
	uint16_t address_low_bit, padding;
	int32_t syscall;
	uint64_t call_address;
	uint32_t architecture;
	uint8_t reserved[28];
};
_Static_assert(sizeof(struct signalfd_record) == 128, "struct signalfd_siginfo");
