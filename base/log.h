/*
 * Messages for the operator. Each is one write of one line, of at most LOG_MESSAGE_MAX bytes before
 * escaping. Control characters are escaped, so text from a guest cannot forge a line or drive a terminal.
 */
#pragma once

#include "base/compiler.h"

enum { LOG_MESSAGE_MAX = 1024 };

enum log_level { LOG_ERROR, LOG_WARNING, LOG_INFO, LOG_DEBUG };

/* Takes a message that is already escaped. */
typedef void log_sink(enum log_level level, const char *message);

/* Until this is called, errors and warnings go to standard error as "glacis: MESSAGE". */
void log_configure(enum log_level most_verbose, log_sink *sink);

void log_message(enum log_level level, const char *format, ...) printf_like(2, 3);

#define log_error(...) log_message(LOG_ERROR, __VA_ARGS__)
#define log_warning(...) log_message(LOG_WARNING, __VA_ARGS__)
#define log_info(...) log_message(LOG_INFO, __VA_ARGS__)
#define log_debug(...) log_message(LOG_DEBUG, __VA_ARGS__)
