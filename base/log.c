#include "base/log.h"

#include <unistd.h>

#include "base/buf.h"
#include "base/host.h"
#include "base/utf8.h"

enum { ESCAPED_MAX = 4 * LOG_MESSAGE_MAX };

static void write_to_stderr(enum log_level level, const char *message)
{
	char storage[ESCAPED_MAX + 32];
	struct buf line = buf_over(storage, sizeof(storage));
	buf_printf(&line, "glacis: %s%s\n", level == LOG_WARNING ? "warning: " : "", message);
	ignore_result(host_write_all(STDERR_FILENO, line.data, line.size)); /* nowhere left to report it */
}

static enum log_level threshold = LOG_WARNING;
static log_sink *current_sink = write_to_stderr;

void log_configure(enum log_level most_verbose, log_sink *sink)
{
	threshold = most_verbose;
	current_sink = sink ? sink : write_to_stderr;
}

void log_message(enum log_level level, const char *format, ...)
{
	if (level > threshold)
		return;
	char message[LOG_MESSAGE_MAX];
	va_list args;
	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);

	char storage[ESCAPED_MAX];
	struct buf escaped = buf_over(storage, sizeof(storage));
	utf8_put_printable(&escaped, message);
	current_sink(level, buf_text(&escaped));
}

void invariant_failed(const char *condition, const char *file, int line)
{
	log_error("internal error at %s:%d: %s does not hold", file, line, condition);
	__builtin_trap(); /* abort() cannot end the first process of a PID namespace */
}
