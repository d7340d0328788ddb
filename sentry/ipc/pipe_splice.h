/*
 * Moving data between a pipe and another file without the guest's memory. Each function can wait, raises
 * SIGPIPE where Linux does, and returns the count moved or an errno.
 */
#pragma once

#include "sentry/vfs/file.h"

struct splice_end {
	struct file *file;
	int64_t *offset; /* used and advanced in place of the file's own, unless it is NULL */
};

struct splice {
	struct task *task;
	struct splice_end from, to;
	size_t size;
	bool nonblocking; /* as to the pipes: any other file goes by its own flags */
};

/* Where the next byte of a file with offsets is, or an errno. */
int64_t splice_end_offset(struct splice_end end);

long splice_from_pipe(const struct splice *splice);
long splice_to_pipe(const struct splice *splice);
long splice_between_pipes(const struct splice *splice);

/* As splice_between_pipes, but the source keeps its data. */
long splice_duplicate(const struct splice *splice);

/* Between two files of any other kind, the first of which has offsets. */
long splice_between_files(const struct splice *splice);

/* Into a file with offsets, which never asks its writer to wait: the source cannot take its data back. */
long splice_from_host_pipe(const struct splice *splice);

/* vmsplice: reads or writes a pipe, and waits only until it can begin. */
long splice_with_memory(struct file *end, struct io *io, bool nonblocking);
must_check long splice_host_pipe_with_memory(struct file *end, struct io *io, bool nonblocking);
