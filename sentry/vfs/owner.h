/* A file's owner: who is signalled for O_ASYNC, leases and F_NOTIFY, and with what. Nothing here waits. */
#pragma once

#include "sentry/vfs/file.h"

struct loader;
struct saver;

/* References rather than ids, so that a signal never reaches whoever reuses the id. At most one is set. */
struct recipient {
	struct task *task;
	struct process *process;
	struct process_group *group;
};

struct file_owner {
	struct file *file;
	struct waiter waiter;
	int type;
	struct recipient recipient;
	struct creds *creds; /* of the task that named the recipient */
	int signal;          /* 0 for a plain SIGIO */
	int fd;
	bool resumes; /* it was restored, and its waiter was in the file's queue */
};

/* F_SETOWN_EX and F_GETOWN_EX. `type` is F_OWNER_TID, F_OWNER_PID or F_OWNER_PGRP; an id of 0 is nobody. */
must_check int file_owner_set(struct file *file, struct task *task, int type, int id);
int file_owner_get(const struct file *file, int *type);

/* Makes the caller's process the owner unless there is one. Signals will name `fd`. */
must_check int file_owner_adopt(struct file *file, struct task *task, int fd);

/* F_SETSIG and F_GETSIG. */
must_check int file_owner_set_signal(struct file *file, int signal);
int file_owner_get_signal(const struct file *file);

/* Turns O_ASYNC on or off. -ENOTTY for a kind of file that sends no signals. */
must_check int file_set_async(struct file *file, int fd, bool on);

/* The same for a guest's call, which can also give the file an owner. */
must_check int file_switch_async(struct file *file, struct task *task, int fd, bool on);

/* Sends SIGIO, or the chosen signal with `reason`, a POLL_ code. */
void file_owner_signal(struct file *file, int reason);

void file_owner_release(struct file *file);

/* Fields of a file's links in a snapshot, and the start of its signals. Saving can wait. */
void file_owner_save(struct saver *saver, const struct file *file);
void file_owner_load(struct loader *loader, struct file *file);
void file_owner_resume(struct file *file);
