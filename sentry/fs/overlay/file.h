/* Open files of an overlay. A regular one reads its lower file until the first write, through any name. */
#pragma once

#include "sentry/fs/overlay/node.h"

int overlay_open(const struct open_request *request, struct file **out);

/* The lower file that has the bytes of any open file, if that is an overlay's and unchanged; or NULL. */
struct file *overlay_file_lower(struct file *file);

/* Whether a private mapping of any open file can show the host's bytes, which a copy has since replaced. */
bool overlay_file_may_map_old_bytes(struct file *file);

/* Of a changed file's several names, puts the one that it was opened by in the layer too. */
must_check int overlay_file_adopt_name(struct file *file);
