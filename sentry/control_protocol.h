/*
 * The messages between a Sentry and the commands that control it, on a SOCK_SEQPACKET connection.
 * The stand-in's connection is about the first process. Any other is too, until it sends CONTROL_EXEC.
 * Where the Sentry runs jobs there is no first process, and a connection stays open after CONTROL_EXITED.
 * A sandbox can outlive a release, so no number or layout here changes without a new version of its state.
 * A command trusts nothing that the Sentry says beyond a status and a line of text.
 */
#pragma once

#include "base/buf.h"
#include "sentry/boot_spec.h"

enum { CONTROL_PAYLOAD_MAX = 192 << 10, CONTROL_DESCRIPTORS_MAX = STANDARD_STREAMS + 1 };

/* How many descriptors a process can inherit beside its standard streams. */
enum { INHERITED_DESCRIPTORS_MAX = 1024 };

enum control_type {
	/* To the Sentry. */
	CONTROL_START,  /* answered by CONTROL_DONE */
	CONTROL_EXEC,   /* a process, with its roles as the value; answered by CONTROL_DONE or a failure */
	CONTROL_SIGNAL, /* the value is a signal, for the process */
	CONTROL_SIGNAL_GROUP, /* for its process group */
	CONTROL_SIGNAL_ALL,   /* for every process */
	CONTROL_RESIZE,       /* the value is the terminal's rows << 16 | columns */
	CONTROL_LIMITS,       /* the payload is a struct limit_change */
	CONTROL_DESCRIPTOR,   /* carries one and a listener_description, for the next CONTROL_EXEC */
	CONTROL_BEQUEATH, /* gives them to the first process instead; answered by CONTROL_DONE or a failure */

	/* From the Sentry. */
	CONTROL_DONE,        /* the stand-in gets one unasked, when the container is created */
	CONTROL_FAILED,      /* the value is a negative errno, and the payload names what failed */
	CONTROL_NOT_STARTED, /* the same, when the fault lies with the program */
	CONTROL_EXITED,      /* the value is a status as wait4 gives it */

	/* To a Sentry that runs jobs. */
	CONTROL_CONNECT, /* carries a socket, to serve as if it had come to the listener */
	CONTROL_END_JOB, /* kills all of the connection's job. The next request waits until it is gone */
	CONTROL_DISOWN,  /* lets that job run on when the connection closes */
	CONTROL_USAGE,   /* answered by CONTROL_DONE, whose payload is a struct job_usage */

	/* Copying files, as transfer/stream.h describes it. */
	CONTROL_EXPORT,
	CONTROL_IMPORT,
	CONTROL_ENTRY,
	CONTROL_DATA,

	/*
	 * Snapshots. The requests to save and to load are answered by CONTROL_DONE or a failure. A saved
	 * guest stands still until the connection closes.
	 */
	CONTROL_CHECKPOINT, /* carries a socket for snapshot/image.h's stream. With value 1, for a program */
	CONTROL_FAREWELL,   /* on that connection, before the sandbox is killed; answered by CONTROL_DONE */
	CONTROL_IMAGE_FILE, /* carries one, and the payload is its name */
	CONTROL_RESTORE,    /* loads those. A container then waits for CONTROL_START */
	CONTROL_REFUSED,    /* from the Sentry: a failure whose payload is the whole sentence */
	CONTROL_WAITING,    /* from the Sentry, for PROCESS_TELLS_WAITING */
};

/* Of the processes of a job that have ended. */
struct job_usage {
	uint64_t cpu_ns;
	uint64_t peak_resident_bytes; /* of the largest */
};

struct control_message {
	enum control_type type;
	int32_t value;
	struct buf payload;
	int descriptors[CONTROL_DESCRIPTORS_MAX];
	size_t descriptor_count;
};

/* Frees the payload and closes the descriptors. Declare as `auto_message struct control_message m = {0}`. */
void control_message_release(struct control_message *message);
#define auto_message __attribute__((cleanup(control_message_release)))

/* `flags` are those of sendmsg and recvmsg. Receiving gives -EPIPE once the peer has gone. */
must_check int control_send(int connection, const struct control_message *message, int flags);
must_check int control_receive(int connection, struct control_message *message, int flags);

/* Sends a message that has neither payload nor descriptors. */
must_check int control_tell(int connection, enum control_type type, int32_t value);

/* The negative errno of a failure, or -EIO if its value is none. */
int control_errno(const struct control_message *message);

/* Fills in a CONTROL_EXEC message, which takes the streams. */
void control_put_process(struct control_message *message, const struct process_spec *spec,
                         struct process_streams *streams);

/* Takes the message's descriptors. The spec points into the message, and needs control_free_process. */
must_check int control_get_process(struct control_message *message, struct process_spec *spec,
                                   struct process_streams *streams);
void control_free_process(struct process_spec *spec);

void process_streams_close(struct process_streams *streams);
#define auto_streams __attribute__((cleanup(process_streams_close)))
#define NO_STREAMS ((struct process_streams){{-1, -1, -1}, -1})
