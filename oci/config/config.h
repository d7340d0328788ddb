/* A sandbox's configuration: a bundle's config.json once it is checked, or what `glacis do` stands for. */
#pragma once

#include "oci/config/resources.h"

/* The newest version of the runtime specification that glacis follows. */
#define OCI_VERSION "1.2.0"

struct id_range {
	uint32_t inside, outside, count;
};

struct id_map {
	const struct id_range *ranges;
	size_t count;
};

struct mount_mapping {
	struct id_map uids, gids; /* both empty for those of the container */
	bool recursive;
};

enum namespace_kind { NAMESPACE_USER, NAMESPACE_IPC, NAMESPACE_UTS, NAMESPACE_NETWORK, NAMESPACE_KINDS };

/* A namespace of the host for the stand-in and the Gofer. */
struct namespace_request {
	bool wanted;
	const char *path; /* of the one to join; NULL for a new one */
};

enum hook_stage {
	HOOK_PRESTART,
	HOOK_CREATE_RUNTIME,
	HOOK_CREATE_CONTAINER,
	HOOK_START_CONTAINER,
	HOOK_POSTSTART,
	HOOK_POSTSTOP,
	HOOK_STAGES
};

extern const char *const config_hook_names[HOOK_STAGES + 1]; /* ends with NULL */

struct hook {
	const char *path;
	const char *const *arguments;
	const char *const *environment;
	int timeout; /* in seconds, or 0 */
};

struct hook_list {
	const struct hook *hooks;
	size_t count;
};

struct config {
	struct json_document document; /* this and the arena own all that the rest points to */
	struct arena arena;
	struct container_spec guest;

	const char *root;            /* absolute; NULL for an empty one */
	const struct setting *links; /* symbolic links to make in an empty root */
	size_t link_count;
	const char *hostname; /* may be NULL, as may the next */
	const char *domainname;

	struct namespace_request namespaces[NAMESPACE_KINDS];
	struct id_map uids, gids;
	bool adjusts_oom_score;
	const char *cgroup; /* may be NULL */
	struct resources resources;
	struct hook_list hooks[HOOK_STAGES];
	const struct setting *annotations;
	size_t annotation_count;
};

/* Reads `path`, in which relative paths start from `bundle`. Free the config whether this fails or not. */
must_check int config_load(struct config *config, const char *path, const char *bundle);
must_check int config_load_descriptor(struct config *config, const char *name, int fd, const char *bundle);

/*
 * For a container that is about to be made: whether the host has the paths that it names, and the like. The
 * root and the binds take on the restrictions of the host's mounts.
 */
must_check int config_check_host(struct config *config);

/* Takes a zeroed one. */
void config_free(struct config *config);
#define auto_config __attribute__((cleanup(config_free)))

/* Reads the id mappings of the container or of a mount. */
struct id_map config_read_id_map(struct json array);

/* Reads a "process" object, as config.json has and `glacis exec --process` takes. */
void config_read_process(struct json object, struct process_spec *process);

/* Appends "NAME=VALUE" to the environment, in a list that lives as long as `owner`. */
void config_add_variable(struct arena *owner, struct process_spec *process, const char *variable);

/* The kind of namespace that has a value of its own for a sysctl, or NAMESPACE_KINDS. */
enum namespace_kind config_sysctl_namespace(const char *name);

/* The bit of a name such as "CAP_CHOWN", or 0. */
uint64_t config_capability(const char *name);
