/* The notes in a core file on x86-64. */
#pragma once

#include "platform/x86_64.h"
#include "sentry/abi/time.h"

struct core_ids {
	int32_t pid, parent, group, session;
};

struct core_thread_status {
	int32_t signal, code, error;
	int16_t current_signal, padding;
	uint64_t pending, blocked;
	struct core_ids ids;
	struct abi_timeval user_time, system_time, children_user_time, children_system_time;
	struct regs regs;
	int32_t has_fpu, last_padding;
};
_Static_assert(sizeof(struct core_thread_status) == 336, "struct elf_prstatus");

struct core_process_status {
	char state, state_letter, zombie, nice;
	uint32_t padding;
	uint64_t flags;
	uint32_t uid, gid;
	struct core_ids ids;
	char name[16];
	char arguments[80];
};
_Static_assert(sizeof(struct core_process_status) == 136, "struct elf_prpsinfo");
