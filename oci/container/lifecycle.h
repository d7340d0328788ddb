/* The life of a container that has a bundle: create, start, kill and delete, of which `run` is a sequence. */
#pragma once

#include "oci/container/state.h"
#include "oci/stand_in/caller.h"

struct creation_request {
	const char *root; /* of states; may be NULL */
	const char *id;
	const char *bundle;
	const char *image; /* the folder of one to restore, or NULL */
	struct cgroup_options cgroup;
	const char *preserved_descriptors; /* how many, as the command line has it; may be NULL */
	struct attachment attachment;
};

/* A container, in the hands of the command that created it. */
struct creation {
	struct sandbox_options options; /* for the command to read in, before lifecycle_create */
	struct config config;
	struct state state;
	struct forked_stand_in stand_in;
	const char *pid_file; /* to remove unless the container starts or is kept; or NULL */
	bool kept;
};

#define NO_CREATION \
	((struct creation){.options = DEFAULT_OPTIONS, .state = NO_STATE, .stand_in = NO_FORKED_STAND_IN})

/* Leaves the first process loaded, and the state locked. */
must_check int lifecycle_create(struct creation *creation, const struct creation_request *request);

/* Lets the container outlive the command. Without this, lifecycle_end deletes it. */
void lifecycle_keep(struct creation *creation);
void lifecycle_end(struct creation *creation);
#define auto_creation __attribute__((cleanup(lifecycle_end)))

/* Needs the lock, and releases it. A hook that fails stops the container. */
must_check int lifecycle_start(struct state *state, const struct config *config);

/* With any, the stand-in holds a copy of the host's mounts until it leaves the host's files. */
bool lifecycle_has_creation_hooks(const struct config *config);

/* Kills the sandbox, with no help from inside it, and waits until it is gone. Needs no lock. */
must_check int lifecycle_kill(const struct state *state);

/*
 * For a stand-in whose sandbox has ended: removes the state, and the cgroup as cgroup_plan gave it, of which
 * a state that was loaded has less.
 */
void lifecycle_remove_from_within(struct state *state, struct cgroup planned);

/* Kills what is left, and removes the cgroup and the state. */
must_check int lifecycle_delete(struct state *state);
