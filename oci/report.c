#include "oci/report.h"

#include <ctype.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "base/host.h"
#include "base/incident.h"
#include "base/outlet.h"
#include "oci/json_writer.h"
#include "sentry/control_protocol.h"

enum { RELAYED_AT_ONCE = 64, LINE_SIZE = 4 * LOG_MESSAGE_MAX + 64 };

/* A packet is a level and text, or else a kind of incident, counted from here, and its three strings. */
enum { FIRST_INCIDENT = LOG_DEBUG + 1, INCIDENT_FIELD_MAX = LOG_MESSAGE_MAX / 3 - 2 };

static const char *const level_names[] = {"error", "warning", "info", "debug"};

static struct report_options settings;
static int file = -1;
static bool (*send_packet)(const struct buf *packet);
static const char *current_place;
static char first_error[LOG_MESSAGE_MAX];

/* Failures to write are dropped here and below: there is nowhere left to report them. */
static void write_line(int fd, const char *prefix, enum log_level level, const char *message)
{
	char storage[LINE_SIZE];
	struct buf line = buf_over(storage, sizeof(storage));
	buf_printf(&line, "%s: ", prefix);
	if (level != LOG_ERROR)
		buf_printf(&line, "%s: ", level_names[level]);
	buf_printf(&line, "%s\n", message);
	/* A guest can fill standard error, and a warning must not then keep the stand-in from its work. */
	static struct outlet standard_error = {.fd = STDERR_FILENO};
	ignore_result(fd == STDERR_FILENO && level != LOG_ERROR
	                      ? outlet_write(&standard_error, line.data, line.size)
	                      : host_write_all(fd, line.data, line.size));
}

static void write_to_file(enum log_level level, const char *message)
{
	char now[TIMESTAMP_SIZE];
	json_format_time(host_clock(CLOCK_REALTIME), now);
	if (!settings.json) {
		write_line(file, now, level, message);
		return;
	}
	auto_json_writer struct json_writer writer = json_writer_create(false);
	json_open_object(&writer, NULL);
	json_put_string(&writer, "level", level_names[level]);
	json_put_text(&writer, "msg", message);
	json_put_string(&writer, "time", now);
	json_close_object(&writer);
	ignore_result(json_write(&writer, file));
}

static bool send_message(enum log_level level, const char *message)
{
	char storage[LOG_MESSAGE_MAX];
	struct buf packet = buf_over(storage, sizeof(storage));
	buf_put_u8(&packet, (uint8_t)level);
	buf_put(&packet, message, strnlen(message, sizeof(storage) - 1));
	return send_packet(&packet);
}

static void write_message(enum log_level level, const char *message)
{
	if (level == LOG_ERROR && !*first_error)
		snprintf(first_error, sizeof(first_error), "%s", message);
	if (send_packet && (file < 0 || level == LOG_ERROR) && send_message(level, message))
		return;
	if (file >= 0)
		write_to_file(level, message);
	if (file < 0 || level == LOG_ERROR)
		write_line(STDERR_FILENO, "glacis", level, message);
}

static enum log_level verbosity(void)
{
	if (settings.debug)
		return LOG_DEBUG;
	return settings.file ? LOG_INFO : LOG_WARNING;
}

int report_configure(const struct report_options *options)
{
	settings = *options;
	if (options->file) {
		file = open(options->file, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY, 0644);
		if (file < 0)
			return fail_host("cannot open the log %s", options->file);
	}
	log_configure(verbosity(), write_message);
	return 0;
}

void report_enable_debug(void)
{
	settings.debug = true;
	log_configure(verbosity(), write_message);
}

int report_file(void)
{
	return file;
}

const char *report_first_error(void)
{
	return *first_error ? first_error : NULL;
}

void report_set_place(const char *place)
{
	current_place = place;
}

static printf_like(2, 0) void report_with_cause(int error, const char *format, va_list args)
{
	char text[LOG_MESSAGE_MAX - 128]; /* so that a long path cannot push the cause out */
	int used = current_place ? snprintf(text, sizeof(text), "%.400s: ", current_place) : 0;
	vsnprintf(text + used, sizeof(text) - (size_t)used, format, args);
	const char *cause = error ? strerrordesc_np(-error) : NULL;
	if (cause)
		log_error("%s: %c%s", text, tolower(cause[0]), cause + 1);
	else
		log_error("%s", text);
}

int fail(int error, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	report_with_cause(error, format, args);
	va_end(args);
	return error;
}

int fail_host(const char *format, ...)
{
	int error = host_errno();
	va_list args;
	va_start(args, format);
	report_with_cause(error, format, args);
	va_end(args);
	return error;
}

int refuse(const char *format, ...)
{
	va_list args;
	va_start(args, format);
	report_with_cause(0, format, args);
	va_end(args);
	return -EINVAL;
}

int report_failure(struct control_message *message)
{
	const char *text = buf_text(&message->payload);
	return message->type == CONTROL_REFUSED ? refuse("%s", text)
	                                        : fail(control_errno(message), "%s", text);
}

void *need(void *memory)
{
	if (memory)
		return memory;
	/* A log in JSON needs memory itself. */
	if (file >= 0 && settings.json)
		write_line(STDERR_FILENO, "glacis", LOG_ERROR, "out of memory");
	else
		log_error("out of memory");
	_exit(EXIT_FAILURE);
}

static void send_incident(const struct incident *incident)
{
	char storage[LOG_MESSAGE_MAX];
	struct buf packet = buf_over(storage, sizeof(storage));
	buf_put_u8(&packet, (uint8_t)(FIRST_INCIDENT + incident->kind));
	const char *fields[] = {incident->subject, incident->reason ?: "", incident->remedy ?: ""};
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		buf_put(&packet, fields[i], strnlen(fields[i], INCIDENT_FIELD_MAX));
		buf_put_u8(&packet, 0);
	}
	send_packet(&packet);
}

void report_divert(bool (*send)(const struct buf *packet))
{
	send_packet = send;
	incident_configure(send_incident);
}

static bool send_to_stand_in(const struct buf *packet)
{
	ignore_result(host_write_all(STDERR_FILENO, packet->data, packet->size));
	return true;
}

int report_through(int socket)
{
	send_packet = NULL; /* the descriptors of a diversion are about to be closed */
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (dup3(socket, fd, O_CLOEXEC) < 0)
			return fail_host("cannot redirect the log");
	host_close(&file);
	send_packet = send_to_stand_in;
	return 0;
}

static void relay_incident(struct buf packet)
{
	struct incident incident = {.kind = (enum incident_kind)(buf_get_u8(&packet) - FIRST_INCIDENT)};
	incident.subject = buf_get_string(&packet);
	const char *reason = buf_get_string(&packet);
	const char *remedy = buf_get_string(&packet);
	incident.reason = *reason ? reason : NULL;
	incident.remedy = *remedy ? remedy : NULL;
	if (!packet.error)
		incident_report(&incident);
}

/* One that libc wrote has no level, and counts as a warning. */
static void relay_message(char *packet, size_t size, bool *failed)
{
	packet[packet[size - 1] == '\n' ? size - 1 : size] = '\0';
	bool has_level = (uint8_t)packet[0] <= LOG_DEBUG && size > 1;
	enum log_level level = has_level ? (enum log_level)packet[0] : LOG_WARNING;
	if (level != LOG_ERROR || !*failed)
		log_message(level, "%s", packet + has_level);
	*failed |= level == LOG_ERROR;
}

bool report_relay(int socket, bool *failed)
{
	for (int i = 0; i < RELAYED_AT_ONCE; i++) {
		char packet[LOG_MESSAGE_MAX + 1];
		long size = host_result(recv(socket, packet, sizeof(packet) - 1, MSG_DONTWAIT));
		if (size <= 0)
			return size == -EAGAIN;
		if (packet[0] >= FIRST_INCIDENT && packet[0] < FIRST_INCIDENT + INCIDENT_KINDS)
			relay_incident(buf_reading(packet, (size_t)size));
		else
			relay_message(packet, (size_t)size, failed);
	}
	return true;
}
