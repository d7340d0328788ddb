/*
 * The Gofer's side of the protocol. It assumes that the Sentry is hostile: it gives out nothing that is not
 * below one of its roots, follows no link, opens only regular files and shared FIFOs, and keeps every
 * directory and socket to itself.
 *
 * The process's working directory must be its own /proc/self/fd, and its umask 0.
 * It must have SECBIT_NO_SETUID_FIXUP, so that it keeps its capabilities while it makes a file under
 * a guest's ids. Those are CHOWN, DAC_OVERRIDE, FOWNER, FSETID, SETUID and SETGID, in its own user namespace.
 */
#pragma once

#include "base/compiler.h"

/* The server takes all these descriptors. */
struct gofer_config {
	int channel;      /* one end of a SOCK_SEQPACKET pair; the other goes to gofer_client_create */
	const int *roots; /* O_PATH, each a directory or a single file. The Sentry names them by index */
	size_t root_count;
	const bool *public_only; /* for each root, whether to serve only what every user may read; or NULL */
	int stub_processes;      /* a procfs of the Sentry's PID namespace, or -1 */
	bool shares_ipc;         /* FIFOs and Unix sockets work, in all roots but the first */
};

/* Serves until the Sentry closes `channel`, then returns 0. Threads remain, so the caller must exit. */
must_check int gofer_serve(const struct gofer_config *config);
