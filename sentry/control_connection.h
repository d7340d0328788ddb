/* One connection of the control protocol, and the process that it may have loaded. Private to control*.c. */
#pragma once

#include "base/buf.h"
#include "platform/host_file.h"
#include "platform/sched.h"
#include "sentry/boot_steps.h"
#include "sentry/control_snapshot.h"

struct server {
	struct container *container;
	const struct container_spec *spec;
	struct connection *stand_in;     /* its process is the first, unless the Sentry runs jobs */
	struct process_streams *streams; /* of that process, until it has them */
	struct process *program;         /* the one that an image goes on with, or NULL */
	bool awaits_image;
	bool started;
	struct connection *freezer; /* the one that has the guest frozen for a checkpoint, or NULL */
	unsigned changes;           /* requests under way that a checkpoint waits for */
	struct wait_queue turns;    /* notified as either of those ends */
	struct host_watch listener;
	struct timer retry;
	struct host_file
		*spare; /* keeps a descriptor for the next command, should guests take all the others */
};

struct connection {
	struct server *server;
	struct host_watch watch;
	struct fiber *fiber;
	bool has_news;           /* something happened since the fiber last looked */
	struct process *process; /* the one that it loaded, or NULL */
	struct console *console; /* of that process, or NULL */
	struct file *master;     /* of a restored process, until this fiber has made it a console */
	int console_socket;      /* that goes with it */
	struct snapshot_requests snapshot;
	struct job *job;        /* of that process, or NULL */
	struct buf inheritance; /* control_inheritance.h's own */
	bool disowned;          /* the process may outlive the peer */
	bool exited;
	int status;
};

struct connection connection_over(struct server *server, int socket);

/* Loads its process, which waits to be started. Can wait. */
must_check int connection_load(struct connection *connection, const struct process_spec *spec,
                               struct process_streams *streams, struct boot_fault *fault);

/* Makes it stand for a restored process, from any fiber. Takes the last two, which may be NULL and -1. */
void connection_adopt(struct connection *connection, struct process *process, struct file *master,
                      int console_socket);

/* Gives it a job for the next process that it loads. */
must_check int connection_begin_job(struct connection *connection);

/* Kills the processes of its job, if it has one. Can wait. */
void connection_end_job(struct connection *connection);

/* Serves it on the calling fiber, until there is nothing more to ask or to tell. Can wait. */
void connection_converse(struct connection *connection);

/* Takes the socket, and serves it on a new fiber. */
must_check int connection_spawn(struct server *server, int socket);

/* Sends CONTROL_DONE, or else the fault. */
void connection_answer(int fd, int error, const struct boot_fault *fault);

/* Sends a message that has no more than its type. */
void connection_tell(const struct connection *connection, enum control_type type);

void server_keep_spare(struct server *server);
