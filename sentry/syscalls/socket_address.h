/* Socket addresses as arguments of syscalls. */
#pragma once

#include "platform/uaddr.h"
#include "sentry/net/address.h"

struct task;

must_check int socket_address_read(struct task *task, struct uaddr from, int size,
                                   struct socket_address *out);

/* Writes as much as the int at `size_at` has room for, and then the true size there. */
must_check int socket_address_write(struct task *task, const struct socket_address *address, struct uaddr to,
                                    struct uaddr size_at);
