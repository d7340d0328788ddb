/* /sys and /sys/fs/cgroup, where programs learn how many CPUs and how much memory they may use. */
#pragma once

#include "sentry/vfs/filesystem.h"

filesystem_constructor sysfs_create;

/* One cgroup of version 2, which holds the whole sandbox. */
filesystem_constructor cgroupfs_create;
