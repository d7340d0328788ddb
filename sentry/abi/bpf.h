/* Linux's structs for classic BPF programs, and what a seccomp filter reads. */
#pragma once

#include <stdint.h>

#include "platform/uaddr.h"

struct abi_bpf_instruction {
	uint16_t code;
	uint8_t if_true, if_false;
	uint32_t constant;
};
_Static_assert(sizeof(struct abi_bpf_instruction) == 8, "sock_filter");

struct abi_bpf_program {
	uint16_t count;
	uint16_t padding[3];
	struct uaddr instructions;
};
_Static_assert(sizeof(struct abi_bpf_program) == 16, "sock_fprog");

struct abi_seccomp_data {
	uint32_t number;
	uint32_t architecture;
	uint64_t instruction_pointer;
	uint64_t args[6];
};
_Static_assert(sizeof(struct abi_seccomp_data) == 64, "seccomp_data");
