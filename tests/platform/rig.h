/* Runs tiny guests on the bare platform, with no kernel above it. */
#pragma once

#include "platform/platform.h"

enum { TINY_GUEST_CALL = 500 };

#define TINY_GUEST_CODE UINT64_C(0x400000)
#define TINY_GUEST_DATA UINT64_C(0x500000)

extern const char tiny_guest_trap_loop[], tiny_guest_fast_loop[], tiny_guest_spin[],
	tiny_guest_keep_vectors[];

struct guest {
	struct space *space;
	struct context *context;
};

/* Starts the platform as the first process of new user and PID namespaces. Exits when `body` returns. */
_Noreturn void rig_run(void (*body)(void));

/* A space with the tiny guest's code and a page of data, about to run `program`. */
struct guest guest_start(const char *program);
void guest_end(struct guest guest);

/* Runs `body` on `count` fibers at once, and waits for them all. */
void rig_in_parallel(int count, void (*body)(void));
