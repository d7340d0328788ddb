#include "oci/do/warm_up.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/host.h"
#include "oci/do/project_links.h"
#include "oci/host/sockets.h"
#include "oci/image/checkpoint.h"
#include "oci/report.h"

int warm_up_begin(struct warm_up *warm_up, struct process_spec *process, struct process_streams *streams)
{
	int ends[2];
	if (pipe2(ends, O_CLOEXEC) < 0)
		return fail_host("cannot make a pipe");
	streams->standard[STDIN_FILENO] = ends[0];
	warm_up->input = ends[1];
	process->roles |= PROCESS_IS_PROGRAM | PROCESS_TELLS_WAITING;
	return 0;
}

/* This Sentry has no listener, so a new connection goes through the job's. */
static int connect_again(int control)
{
	auto_close int connection = -1;
	auto_message struct control_message message = {.type = CONTROL_CONNECT};
	int error = socket_pair_open(SOCK_SEQPACKET | SOCK_NONBLOCK, &connection, &message.descriptors[0]);
	if (error)
		return error;
	message.descriptor_count = 1;
	error = control_send(control, &message, MSG_DONTWAIT);
	return error ? fail(error, "cannot reach the Sentry") : take_fd(&connection);
}

void warm_up_save(struct warm_up *warm_up, int control)
{
	if (warm_up->has_waited)
		return;
	warm_up->has_waited = true;
	auto_checkpoint struct checkpoint checkpoint = NO_CHECKPOINT;
	checkpoint.needs_program = true;
	/* A link that led nowhere at the start may do so now. */
	int connection = project_links_check("save", warm_up->folder) ?: connect_again(control);
	int error =
		connection < 0 ? connection : checkpoint_request(&checkpoint, connection, warm_up->folder);
	error = error ?: checkpoint_receive(&checkpoint);
	/* The stand-in notices a Sentry that has gone. */
	ignore_result(
		control_send(control, &(struct control_message){.type = CONTROL_END_JOB}, MSG_DONTWAIT));
	checkpoint_release_guest(&checkpoint);
	warm_up->error = error ?: image_draft_publish(&checkpoint.draft);
}

int warm_up_conclude(const struct warm_up *warm_up, int *exit_code, bool *timed_out)
{
	if (warm_up->has_waited && !warm_up->error) {
		*exit_code = 0;
		*timed_out = false;
	}
	if (warm_up->has_waited)
		return warm_up->error;
	int error = refuse("nothing was saved: the program never waited for its standard input");
	return *exit_code ? 0 : error;
}

void warm_up_end(struct warm_up *warm_up)
{
	host_close(&warm_up->input);
}
