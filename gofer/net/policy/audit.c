#include "gofer/net/policy/audit.h"

#include <time.h>

#include "base/host.h"
#include "base/log.h"

/* A byte takes at most six characters as JSON. */
enum { LINE_SIZE_MAX = 6 * AUDIT_EXEC_REPORT_MAX + 1024, LINES_BURST = 2000, LINES_PER_SECOND = 200 };

static const char *const event_names[AUDIT_EVENTS] = {"exec", "dns", "connection", "denial"};

bool rate_limit_allows(struct rate_limit *limit, int64_t now)
{
	int64_t cost = NS_PER_SECOND / limit->per_second;
	int64_t full_at = MAX(limit->full_at, now) + cost;
	if (full_at - now > limit->burst * cost) {
		limit->dropped++;
		return false;
	}
	limit->full_at = full_at;
	return true;
}

struct audit audit_create(int fd)
{
	struct audit audit = {.log.fd = fd, .line = buf_growing(LINE_SIZE_MAX)};
	for (int event = 0; event < AUDIT_EVENTS; event++)
		audit.limits[event] =
			(struct rate_limit){.burst = LINES_BURST, .per_second = LINES_PER_SECOND};
	return audit;
}

/* A guest's bytes need not be UTF-8, so each that is not ASCII is written as the character of that number. */
static void put_string(struct buf *out, const char *text, size_t length)
{
	buf_put_text(out, "\"");
	for (size_t i = 0; i < length; i++) {
		uint8_t byte = (uint8_t)text[i];
		if (byte < ' ' || byte > '~')
			buf_printf(out, "\\u%04x", byte);
		else
			buf_printf(out, "%s%c", byte == '"' || byte == '\\' ? "\\" : "", byte);
	}
	buf_put_text(out, "\"");
}

static void start_line(struct audit *audit, const char *event)
{
	int64_t now = host_clock(CLOCK_REALTIME);
	buf_reset(&audit->line);
	buf_printf(&audit->line, "{\"time\":%ld.%06ld", now / NS_PER_SECOND, now % NS_PER_SECOND / NS_PER_US);
	audit_put_text(audit, "event", event);
}

bool audit_begin(struct audit *audit, enum audit_event event)
{
	if (audit->log.fd < 0 || !rate_limit_allows(&audit->limits[event], host_clock(CLOCK_MONOTONIC)))
		return false;
	audit->event = event;
	start_line(audit, event_names[event]);
	return true;
}

void audit_put_text(struct audit *audit, const char *key, const char *value)
{
	if (!value)
		return;
	buf_printf(&audit->line, ",\"%s\":", key);
	put_string(&audit->line, value, strlen(value));
}

void audit_put_number(struct audit *audit, const char *key, uint64_t value)
{
	buf_printf(&audit->line, ",\"%s\":%lu", key, value);
}

/* Each string ends with a NUL. */
static void put_list(struct audit *audit, const char *key, struct buf strings)
{
	buf_printf(&audit->line, ",\"%s\":[", key);
	for (const char *separator = ""; buf_left(&strings); separator = ",") {
		const char *text = (const char *)strings.data + strings.position;
		size_t length = strnlen(text, buf_left(&strings));
		buf_get_view(&strings, MIN(length + 1, buf_left(&strings)));
		buf_put_text(&audit->line, separator);
		put_string(&audit->line, text, length);
	}
	buf_put_text(&audit->line, "]");
}

/* Returns false if the line was lost. */
static bool write_line(struct audit *audit)
{
	buf_put_text(&audit->line, "}\n");
	int error = audit->line.error ?: outlet_write(&audit->log, audit->line.data, audit->line.size);
	if (error && !audit->failure)
		log_warning("cannot write to the audit log: %s", strerrordesc_np(-error));
	audit->failure = error;
	return !error;
}

void audit_end(struct audit *audit)
{
	if (!write_line(audit))
		audit->limits[audit->event].dropped++;
}

void audit_exec_report(struct audit *audit, struct buf report)
{
	uint32_t pid = buf_get_u32(&report);
	uint32_t uid = buf_get_u32(&report);
	const char *path = buf_get_string(&report);
	if (report.error || !audit_begin(audit, AUDIT_EXEC))
		return;
	audit_put_number(audit, "pid", pid);
	audit_put_number(audit, "uid", uid);
	audit_put_text(audit, "path", path);
	put_list(audit, "args", report);
	audit_end(audit);
}

bool audit_can_report_dropped(const struct audit *audit)
{
	/* A full disk is tried again only by the next event, so that an idle sandbox stays idle. */
	if (audit->failure && audit->failure != -EAGAIN)
		return false;
	for (int event = 0; event < AUDIT_EVENTS; event++)
		if (audit->limits[event].dropped)
			return true;
	return false;
}

void audit_report_dropped(struct audit *audit)
{
	if (!audit_can_report_dropped(audit))
		return;
	start_line(audit, "dropped");
	for (int event = 0; event < AUDIT_EVENTS; event++)
		audit_put_number(audit, event_names[event], audit->limits[event].dropped);
	if (!write_line(audit))
		return;
	for (int event = 0; event < AUDIT_EVENTS; event++)
		audit->limits[event].dropped = 0;
}
