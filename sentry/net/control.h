/* Control messages: the ancillary data of sendmsg and recvmsg. Nothing here waits. */
#pragma once

#include "sentry/net/socket.h"

/* Linux's optmem_max. */
enum { CONTROL_SIZE_MAX = 128 << 10 };

struct control_item {
	int level, type;
	struct buf data;
};

/* Reads the next item of a message that is being sent. Returns 1, 0 at the end, or -EINVAL. */
must_check int control_next(struct message *message, struct control_item *item);

/* Adds an item to a message that is being received, cut short and with MSG_CTRUNC if it does not fit. */
void control_put(struct message *message, int level, int type, const void *data, size_t size);
void control_put_int(struct message *message, int level, int type, int value);

/* How many bytes of data the next item can hold. */
size_t control_room(const struct message *message);
