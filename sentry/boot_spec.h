/* What a Sentry is told to run, as plain data. Whoever fills a spec in owns all that it points to. */
#pragma once

#include "sentry/container.h"
#include "sentry/identity/creds.h"
#include "sentry/system/rlimits.h"
#include "sentry/system/scheduling.h"
#include "sentry/system/seccomp.h"

enum { STANDARD_STREAMS = 3, ALL_STANDARD_STREAMS = (1 << STANDARD_STREAMS) - 1 };

/* What a job's process is to snapshots. */
enum process_roles {
	PROCESS_IS_PROGRAM = 1 << 0,    /* an image goes on with it, as with a container's first process */
	PROCESS_TELLS_WAITING = 1 << 1, /* its stand-in hears when it waits for its standard input */
	PROCESS_RESUMES = 1 << 2,       /* it is the program of an image, and only its streams count */
};

/* The container's first process, or one of `glacis exec`. */
struct process_spec {
	const char *program;            /* NULL for the first argument */
	const char *const *arguments;   /* ends with NULL */
	const char *const *environment; /* ends with NULL */
	const char *directory;
	struct creds_spec creds;
	uint32_t umask;
	int oom_score_adj;
	struct sched_request scheduling;
	uint16_t io_priority;  /* as ioprio_set takes it */
	uint32_t limits_given; /* a bit for each entry of `limits` that counts */
	struct rlimits limits;
	uint32_t terminal_streams; /* a bit for each standard stream that is a new terminal of the guest's */
	uint16_t rows, columns;
	uint32_t roles; /* of enum process_roles */
};

/* Host descriptors for a process. One that is not needed is -1. */
struct process_streams {
	int standard[STANDARD_STREAMS];
	int console; /* a stream socket that carries what is typed at the terminal, and what it shows */
};

struct mount_request {
	const char *destination;
	const char *type;    /* NULL for a bind */
	const char *source;  /* of a bind, a path on the host */
	const char *options; /* the filesystem's own, joined by commas */
	unsigned flags;      /* of enum mount_flags */
	bool recursive;      /* a bind takes along what is mounted below its source */
	bool follows_host;   /* and what the host mounts there later */
	bool rarely_changes; /* a bind that may be cached as the root is */
	bool public_only;    /* of a bind, the Gofer serves only what every user of the host may read */
	bool overlay;        /* a bind whose writes go to a layer, and never to the host */
	bool copies_up;      /* a tmpfs that starts as a copy of what it covers */
	const struct mount_mapping *mapping; /* of a bind's ids, which the host applies; or NULL */
};

/* The Gofer's roots are the container's, then each bind's source and each directory to copy up, in order. */
static inline bool mount_request_has_root(const struct mount_request *request)
{
	return !request->type || request->copies_up;
}

static inline bool mount_request_is_dev(const struct mount_request *request)
{
	return !strcmp(request->destination, "/dev");
}

/* A node that the guest's /dev has beside the usual ones. It never leads to a device of the host. */
struct device_request {
	const char *path;
	uint32_t mode; /* with the type */
	uint32_t major, minor;
	uint32_t uid, gid;
};

struct setting {
	const char *name;
	const char *value;
};

/* The limits that the Sentry shows or enforces. 0 leaves one as it is, and -1 lifts it. */
struct limit_change {
	int64_t memory;
	int64_t tasks;
	int64_t cpu_quota; /* microseconds in each period */
	int64_t cpu_period;
	int64_t cpu_count;
};

enum { TASKS_WITHOUT_LIMIT = 32768, DEFAULT_CPU_PERIOD = 100000 };

struct container_spec {
	struct process_spec process;
	bool runs_jobs;     /* there is no first process, and each CONTROL_EXEC starts a job */
	bool awaits_image;  /* its processes come from an image, which a command sends after boot */
	bool outbound_only; /* no port of the host's network is bound, so a listener serves only guests */
	bool root_read_only;
	bool root_overlay;
	unsigned root_flags;    /* of enum mount_flags, other than read-only */
	uint64_t overlay_bytes; /* the cap of the root's layer, or 0 to draw on disk_bytes */
	uint64_t disk_bytes;    /* all that the guest writes outside volumes, or 0 for no limit */
	const struct mount_request *mounts;
	size_t mount_count;
	const struct device_request *devices;
	size_t device_count;
	const char *const *masked_paths;    /* ends with NULL */
	const char *const *read_only_paths; /* ends with NULL */
	const struct setting *sysctls;
	size_t sysctl_count;
	struct seccomp_program seccomp; /* for every process that is started from outside */
};
