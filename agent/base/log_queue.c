#include "base/log_queue.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"

#define DRAIN_SECONDS 1

/* The thread writes one batch while the other fills. It never allocates, so fork() stays safe. */
struct batch {
	size_t length;
	uint64_t dropped; /* the lines that came after these */
	char text[MIB];	  /* a line for each of 10,000 rules; untouched pages cost nothing */
};

static struct batch batches[2];
static struct batch *filling = &batches[0];
static bool writing;
/* For the three above. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;

static pid_t owner;
static const char *prefix;
static _Atomic uint64_t dropped;
static uint64_t unreported; /* the thread's own */

static bool write_whole(const char *text, size_t length)
{
	while (length) {
		ssize_t written = write(STDERR_FILENO, text, length);

		if (written > 0) {
			text += written;
			length -= (size_t)written;
		} else if (written < 0 && (errno == EAGAIN || errno == EINTR)) {
			/* Whoever shares the descriptor may have made it non-blocking. */
			poll(&(struct pollfd){ STDERR_FILENO, POLLOUT }, 1, -1);
		} else {
			return false;
		}
	}
	return true;
}

static void report_dropped(void)
{
	char line[128];

	if (!unreported)
		return;
	snprintf(line, sizeof(line),
		 "%sdropped %" PRIu64 " log line%s that standard error could not take\n", prefix,
		 unreported, unreported == 1 ? "" : "s");
	if (write_whole(line, strlen(line)))
		unreported = 0;
}

/* One write for each line, so that another writer's lines cannot land inside it. */
static void write_batch(const struct batch *batch)
{
	const char *line = batch->text;

	while (line < batch->text + batch->length) {
		const char *next = (const char *)rawmemchr(line, '\n') + 1;

		report_dropped();
		if (!write_whole(line, (size_t)(next - line))) {
			dropped++;
			unreported++;
		}
		line = next;
	}
	unreported += batch->dropped;
	report_dropped();
}

static bool has_news(const struct batch *batch)
{
	return batch->length || batch->dropped;
}

static const struct batch *await_batch(void)
{
	pthread_mutex_lock(&lock);
	writing = false;
	pthread_cond_broadcast(&changed);
	while (!has_news(filling))
		pthread_cond_wait(&changed, &lock);

	const struct batch *batch = filling;

	writing = true;
	filling = batch == &batches[0] ? &batches[1] : &batches[0];
	filling->length = 0;
	filling->dropped = 0;
	pthread_mutex_unlock(&lock);
	return batch;
}

static void *write_forever(void *unused)
{
	for (;;)
		write_batch(await_batch());
	return NULL;
}

void log_queue_start(const char *warning_prefix)
{
	sigset_t all, before;
	pthread_t thread;

	prefix = warning_prefix;
	/* The thread inherits the mask, which leaves every signal to the event loop. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	if (pthread_create(&thread, NULL, write_forever, NULL) == 0)
		owner = getpid();
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

bool log_queue_is_running(void)
{
	return owner == getpid();
}

void log_queue_add(const char *line)
{
	size_t length = strlen(line);

	pthread_mutex_lock(&lock);
	/* After one is dropped the rest are too, so that the report stands where the gap is. */
	if (filling->dropped || length > sizeof(filling->text) - filling->length) {
		filling->dropped++;
		dropped++;
	} else {
		memcpy(filling->text + filling->length, line, length);
		filling->length += length;
	}
	pthread_mutex_unlock(&lock);
	pthread_cond_broadcast(&changed);
}

uint64_t log_queue_dropped(void)
{
	return dropped;
}

void log_queue_drain(void)
{
	struct timespec deadline;
	int err = 0;

	clock_gettime(CLOCK_MONOTONIC, &deadline);
	deadline.tv_sec += DRAIN_SECONDS;
	pthread_mutex_lock(&lock);
	while (!err && (writing || has_news(filling)))
		err = pthread_cond_clockwait(&changed, &lock, CLOCK_MONOTONIC, &deadline);
	pthread_mutex_unlock(&lock);
}
