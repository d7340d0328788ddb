/* Linux's structs for ptrace on x86-64. */
#pragma once

#include <stdint.h>

/* Offsets in `struct user`, which starts with the registers. */
enum { USER_AREA_SIZE = 912, USER_DEBUG_REGISTERS = 848 };

struct peek_signals_request {
	uint64_t skip;
	uint32_t flags;
	int32_t count;
};
_Static_assert(sizeof(struct peek_signals_request) == 16, "struct ptrace_peeksiginfo_args");

struct syscall_report {
	uint8_t kind;
	uint8_t padding[3];
	uint32_t architecture;
	uint64_t ip, sp;
	union {
		struct {
			uint64_t number;
			uint64_t args[6];
			uint32_t seccomp_data;
			uint32_t padding;
		} entry;
		struct {
			int64_t result;
			uint8_t is_error;
		} exit;
	};
};
_Static_assert(sizeof(struct syscall_report) == 88, "struct ptrace_syscall_info");
