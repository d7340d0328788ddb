/* The steps of boot, of which `glacis exec` and `update` repeat some. Each can wait. */
#pragma once

#include "sentry/boot_spec.h"
#include "sentry/net/inherited.h"
#include "sentry/task/spawn.h"

struct file;
struct path;

/* What a step was doing when it failed, for the command that asked to put into a sentence. */
struct boot_fault {
	bool in_program;   /* it is missing, or cannot be executed */
	bool is_explained; /* the subject is the whole sentence, to which the errno adds nothing */
	char subject[512];
};

/* Returns `error`. */
int boot_fail(struct boot_fault *fault, int error, const char *format, ...) printf_like(3, 4);

/* Never waits. */
void boot_change_limits(struct container *container, const struct limit_change *change);

/* A kernel task in the container's root. Without a spec it is root, with every capability and no umask. */
must_check int boot_create_task(struct container *container, const struct process_spec *spec,
                                struct task **out);

DEFINE_CLEANUP(kernel_task, struct task, kernel_task_destroy)
#define auto_kernel_task __attribute__((cleanup(kernel_task_cleanup)))

/* Makes container->mounts and all that is mounted in it, /dev's nodes and the working directory. */
must_check int boot_mounts(struct container *container, const struct container_spec *spec,
                           struct boot_fault *fault);

/* Copies what is in one directory into another. */
must_check int boot_copy_tree(struct container *container, const struct path *from, const struct path *to);

/* A process that was started from outside. */
struct outside_process {
	struct process *process;
	struct file *master; /* of its terminal, or NULL */
};

/* Loads a process, which waits for process_start. It takes the standard streams, and fills in `request`. */
must_check int boot_process(struct container *container, const struct process_spec *spec,
                            struct process_streams *streams, struct spawn_request request,
                            struct outside_process *out, struct boot_fault *fault);

struct inherited_descriptor {
	int host_fd;
	struct listener_description listener; /* zeroed for anything else */
};

/*
 * Takes the host's descriptor, and makes a file of it for `owner`. `number` is the one under which the
 * sandbox's program gets it, by which a restore replaces it; or -1 for any other process.
 */
must_check int boot_adopt_descriptor(struct task *owner, const struct inherited_descriptor *descriptor,
                                     int number, struct file **out);

/* Takes the host's descriptor, and gives it to a process that has not started as its descriptor `number`. */
must_check int boot_pass_descriptor(struct process *process, const struct inherited_descriptor *descriptor,
                                    int number);
