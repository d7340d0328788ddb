/* execve: putting a loaded program in the place of the old one. */
#pragma once

#include "sentry/loader/loader.h"

/* Can wait. A failure after the old program is gone kills the process. */
must_check int task_exec(struct task *task, const struct load_request *request);

/* Moves the image's memory and context to a task that has none, and names the task after `path`. */
void task_take_image(struct task *task, struct image *image, const char *path);
