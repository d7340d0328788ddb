/* Copying a file or a folder between the host and a container, by the rules of `docker cp`. */
#pragma once

#include "base/compiler.h"

/* `control` is a connection to the Sentry. `working_folder` is a session's, or NULL. Silent about -EPIPE. */
must_check int copy_out(int control, const char *source, const char *destination, const char *working_folder);
must_check int copy_in(int control, const char *source, const char *destination);
