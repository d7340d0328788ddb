/* Where a new program, its interpreter, its heap and its stack go, and the mappings that put them there. */
#pragma once

#include "sentry/loader/elf_file.h"
#include "sentry/loader/stack.h"

/*
 * Fills the image's empty address space, and sets its registers. `interpreter` may be NULL. It completes
 * `contents` with what the files say. Can wait.
 */
must_check int layout_build(struct task *task, const struct image *image, const struct elf_file *program,
                            const struct elf_file *interpreter, struct stack_contents *contents);
