/*
 * What glacis knows of a container between commands: a directory, named by its id, that holds state.json, a
 * copy of config.json and the control socket. Readers need no lock, since files are replaced whole.
 */
#pragma once

#include "oci/cgroup/cgroup.h"
#include "oci/json_writer.h"
#include "oci/sandbox/sandbox.h"

enum status { STATUS_CREATING, STATUS_CREATED, STATUS_RUNNING, STATUS_PAUSED, STATUS_STOPPED };

struct state {
	const char *id;
	char *path;
	int directory;
	struct json_document document; /* owns what was loaded */

	const char *bundle; /* NULL if the container's creation stopped before anything was recorded */
	bool is_session; /* of `glacis do`. Its `bundle` is the working folder, and it has no config.json */
	int64_t created;
	enum status status; /* as recorded; state_status also looks whether it has stopped */
	struct process_identity processes[ROLES];
	struct cgroup cgroup;
};

/* Where a session's keeper listens, in the directory. */
#define STATE_KEEPER_SOCKET "keeper"

#define NO_STATE ((struct state){.directory = -1})

void state_close(struct state *state);
#define auto_state __attribute__((cleanup(state_close)))

/* `root`, or the default if that is NULL. The caller frees it. */
char *state_root(const char *root);

/* Claims the id, and leaves the state locked. It keeps a copy of the configuration. */
must_check int state_create(struct state *state, const char *root, const char *id,
                            const struct config *config);

/* The first reports a container that does not exist. The second leaves state->directory at -1 for one. */
must_check int state_open(struct state *state, const char *root, const char *id);
must_check int state_open_if_present(struct state *state, const char *root, const char *id);

/* Waits for other commands that change the container, and loads it again. It may be gone by then. */
must_check int state_lock(struct state *state);
void state_unlock(struct state *state);
bool state_is_gone(const struct state *state);

/* Both need the lock. */
must_check int state_save(const struct state *state);
must_check int state_remove(const struct state *state);

/*
 * A removal that is under way, or was killed, may have taken the copy of config.json. The first refuses such
 * a container. The second leaves `config` empty, which is enough to describe or delete one.
 */
must_check int state_load_config(const struct state *state, struct config *config);
must_check int state_load_config_if_present(const struct state *state, struct config *config);

enum status state_status(const struct state *state);
const char *status_name(enum status status);

/* Fails, saying that the container cannot be `changed`, unless it has that status. */
must_check int state_expect(const struct state *state, enum status expected, const char *changed);

/* When the state was last saved, on CLOCK_REALTIME; 0 if it is gone. */
int64_t state_saved_at(const struct state *state);

/* The name of the user who created it. The caller frees it. */
char *state_owner(const struct state *state);

/* Writes the object that the OCI specification calls the state. */
void state_describe(const struct state *state, enum status status, const struct config *config,
                    struct json_writer *writer);

/* Each returns a descriptor of the control socket. */
must_check int state_listen(const struct state *state);
must_check int state_connect(const struct state *state);
