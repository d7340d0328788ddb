/*
 * A session still reads a file that its guest has only moved, or given other attributes, from the host. So it
 * must take its own copy before glacis replaces that file in the working folder.
 */
#pragma once

#include "base/compiler.h"

/*
 * Has it do so for the host's files at `destination`/`name`, if they lie in `working_folder`. With
 * `changes_only`, a file that differs only in its times is left. Silent about -EPIPE.
 */
must_check int detach_from_host(int control, const char *working_folder, const char *destination,
                                const char *name, bool changes_only);
