/* Changing a task's capability sets, securebits and no_new_privs. */
#pragma once

#include "sentry/identity/creds.h"

/* capset. Only the effective, permitted and inheritable sets of `wanted` count. */
must_check int capabilities_set(struct task *task, const struct capability_sets *wanted);

/* Serves prctl's options on credentials, and gives -EINVAL for any other. */
long capabilities_prctl(struct task *task, int option, const uint64_t args[4]);
