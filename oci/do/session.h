/* A session: a sandbox of `glacis do` that stays, with a name, for many commands. */
#pragma once

#include "oci/container/state.h"
#include "oci/do/outcome.h"

/* Starts its operands, if any, in the background. It concludes the outcome, and returns the exit code. */
must_check int session_create(const struct invocation *invocation, struct outcome *outcome);

/* Runs the operands that follow the name. Fails only if glacis itself has. */
must_check int session_execute(const struct invocation *invocation, struct state *session,
                               struct outcome *outcome);
