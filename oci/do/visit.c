#include "oci/do/visit.h"

#include <poll.h>
#include <sys/socket.h>

#include "base/alloc.h"
#include "base/host.h"
#include "oci/do/program.h"
#include "oci/host/sockets.h"
#include "oci/report.h"
#include "sentry/control_protocol.h"

/* A session can outlive the release of glacis that started it. */
enum { TERMS_VERSION = 1, CONCLUSION_MS = 2000 };

static void put_terms(struct buf *payload, const struct terms *terms)
{
	buf_put(payload, &terms->limits, sizeof(terms->limits));
	buf_put_u64(payload, terms->disk_bytes);
	buf_put_u8(payload, terms->json);
	buf_put_u8(payload, terms->memory_is_unenforced);
	buf_put_u8(payload, terms->writes_through);
	buf_put_string(payload, terms->working_folder ?: "");
	buf_put_u32(payload, terms->process.creds.uid);
	buf_put_u32(payload, terms->process.creds.gid);
	buf_put_string(payload, terms->process.directory);
	for (const char *const *variable = terms->process.environment; *variable; variable++)
		buf_put_string(payload, *variable);
}

int visit_check_terms(const struct terms *terms)
{
	auto_buf struct buf payload = buf_growing(CONTROL_PAYLOAD_MAX);
	put_terms(&payload, terms);
	return payload.error ? refuse("the environment is larger than %d KiB", CONTROL_PAYLOAD_MAX >> 10) : 0;
}

int visit_send_terms(int visit, const struct terms *terms)
{
	auto_message struct control_message message = {
		.type = CONTROL_DONE, .value = TERMS_VERSION, .payload = buf_growing(CONTROL_PAYLOAD_MAX)};
	put_terms(&message.payload, terms);
	return control_send(visit, &message, MSG_DONTWAIT);
}

int session_visit(const struct state *session)
{
	auto_free char *path = need(alloc_printf("%s/" STATE_KEEPER_SOCKET, session->path));
	int visit = socket_connect(path, SOCK_SEQPACKET);
	return visit < 0 ? refuse("session \"%s\" has ended", session->id) : visit;
}

static const char *keep_string(struct buf *payload, struct arena *owner)
{
	return arena_string(owner, buf_get_string(payload));
}

int visit_receive_terms(int visit, struct arena *owner, struct terms *terms)
{
	static const char *const no_variables[] = {NULL};
	auto_message struct control_message message = {0};
	int error = control_receive(visit, &message, 0);
	if (error)
		return error == -EPIPE ? refuse("the session has ended")
		                       : fail(error, "cannot reach the session");
	if (message.value != TERMS_VERSION)
		return refuse("another release of glacis started this session");
	struct buf *payload = &message.payload;
	buf_get(payload, &terms->limits, sizeof(terms->limits));
	terms->disk_bytes = buf_get_u64(payload);
	terms->json = buf_get_u8(payload);
	terms->memory_is_unenforced = buf_get_u8(payload);
	terms->writes_through = buf_get_u8(payload);
	const char *folder = keep_string(payload, owner);
	terms->working_folder = *folder ? folder : NULL;
	terms->process = program_default();
	terms->process.creds.uid = buf_get_u32(payload);
	terms->process.creds.gid = buf_get_u32(payload);
	terms->process.directory = keep_string(payload, owner);
	terms->process.environment = no_variables;
	while (!payload->error && buf_left(payload))
		config_add_variable(owner, &terms->process, keep_string(payload, owner));
	return payload->error ? fail(payload->error, "cannot read the session's terms") : 0;
}

/* A keeper that is paused gives no answer. */
void visit_conclude(int visit, bool *failed)
{
	shutdown(visit, SHUT_WR);
	while (report_relay(visit, failed) && poll(&(struct pollfd){visit, POLLIN, 0}, 1, CONCLUSION_MS) > 0)
		continue;
}
