#include "base/log.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log_queue.h"
#include "base/loop.h"
#include "base/text.h"

#define LINES_PER_MINUTE 5

static uint64_t unwritten;
static bool show_debug;
static bool to_journal;

/* The variable is inherited, so it counts only while it still describes our own stream. */
static bool stderr_is_journal(void)
{
	const char *stream = getenv("JOURNAL_STREAM");
	struct stat status;

	if (!stream || fstat(STDERR_FILENO, &status) < 0)
		return false;

	AUTO_FREE char *own =
		xasprintf("%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);

	return text_equal(stream, own);
}

void log_init(bool verbose)
{
	show_debug = verbose;
	to_journal = stderr_is_journal();
}

static const char *prefix_of(int priority)
{
	static const struct {
		const char *plain, *journal;
	} prefixes[] = {
		[LOG_ERR] = { "error: ", "<3>" },
		[LOG_WARNING] = { "warning: ", "<4>" },
		[LOG_INFO] = { "", "<6>" },
		[LOG_DEBUG] = { "debug: ", "<7>" },
	};

	return to_journal ? prefixes[priority].journal : prefixes[priority].plain;
}

void log_never_block(void)
{
	struct stat stream;

	/* A file has no reader to wait for, and written directly it loses nothing in a crash. */
	if (fstat(STDERR_FILENO, &stream) < 0 || !S_ISREG(stream.st_mode))
		log_queue_start(prefix_of(LOG_WARNING));
}

uint64_t log_dropped_lines(void)
{
	return unwritten + log_queue_dropped();
}

void log_flush(void)
{
	if (log_queue_is_running())
		log_queue_drain();
}

void log_line(int priority, const char *format, ...)
{
	va_list args;

	if (priority == LOG_DEBUG && !show_debug)
		return;

	va_start(args, format);
	AUTO_FREE char *message = xvasprintf(format, args);
	va_end(args);

	AUTO_FREE char *escaped = text_escape(message, true);
	AUTO_FREE char *line = xasprintf("%s%s\n", prefix_of(priority), escaped);

	if (log_queue_is_running())
		log_queue_add(line);
	else if (fputs(line, stderr) == EOF)
		unwritten++;
}

void log_limited(struct log_limit *limit, int priority, const char *format, ...)
{
	usec_t now = clock_now();
	va_list args;

	va_start(args, format);
	AUTO_FREE char *message = xvasprintf(format, args);
	va_end(args);

	if (now - limit->window_start >= MINUTE) {
		limit->window_start = now;
		limit->printed = 0;
	} else if (limit->printed >= LINES_PER_MINUTE ||
		   strncmp(limit->last, message, sizeof(limit->last) - 1) == 0) {
		limit->suppressed++;
		return;
	}

	if (limit->suppressed)
		log_line(priority, "%s (%u similar messages suppressed)", message,
			 limit->suppressed);
	else
		log_line(priority, "%s", message);
	snprintf(limit->last, sizeof(limit->last), "%s", message);
	limit->printed++;
	limit->suppressed = 0;
}
