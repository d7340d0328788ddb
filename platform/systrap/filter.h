/* The stubs' seccomp filter: all that a guest address space can ask of the host, even of a broken Sentry. */
#pragma once

#include <sched.h>
#include <signal.h>

#include "base/buf.h"

#define STUB_THREAD_FLAGS (CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM)
#define STUB_FORK_FLAGS (CLONE_PARENT | SIGCHLD)

/* Appends the filter's BPF instructions. */
void stub_filter_build(struct buf *program);
