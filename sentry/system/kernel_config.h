/* /proc/config.gz: which of Linux's optional features this kernel has, for programs that check before use. */
#pragma once

#include "base/buf.h"

void kernel_config_put_gzip(struct buf *out);
