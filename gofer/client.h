/* The Sentry's side of the protocol: a pool of channels to the Gofer, and the requests that need no file. */
#pragma once

#include "base/buf.h"
#include "platform/host_file.h"

struct gofer_client;

/* Takes the Sentry's end of the first channel. NULL without memory. */
must_check struct gofer_client *gofer_client_create(int channel);

/* A read-only description of a memfd, to map where a guest may not write. Can wait. */
must_check int gofer_reopen_read_only(struct gofer_client *client, const struct host_file *memory,
                                      struct host_file **out);

enum stub_report { STUB_STAT, STUB_STATM, STUB_STATUS, STUB_SCHEDSTAT, STUB_REPORT_COUNT };

/* Appends the host's /proc/PID/NAME, or /proc/PID/task/TID/NAME unless `host_tid` is 0. Can wait. */
must_check int gofer_read_stub_report(struct gofer_client *client, int host_pid, int host_tid,
                                      enum stub_report report, struct buf *text);
