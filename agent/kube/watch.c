#include "kube/watch.h"

#include <errno.h>
#include <sys/param.h>

#include "base/backoff.h"

/* Each watch asks for a different lifetime, so that a fleet does not reconnect in step. */
#define SHORTEST_LIFE (10 * MINUTE)
#define LONGEST_LIFE (20 * MINUTE)
/* The server sends a bookmark about once a minute. */
#define SILENCE_LIMIT (150 * SEC)
#define ECHO_LIMIT (10 * SEC)
#define HEALTHY_AFTER MINUTE
/* A restarting server drops every agent at once. */
#define FIRST_RETRY (3 * SEC)
#define DOUBTFUL_RECHECK (30 * SEC)

static void arm_silence(struct watch *watch)
{
	/* An earlier deadline stands until met, or a stream of writes would put it off for ever. */
	if (watch->stream.version >= watch->expected) {
		watch->expected = watch->latest;
		watch->expected_by =
			watch->stream.version >= watch->latest ? NEVER : clock_now() + ECHO_LIMIT;
	}
	timer_set(watch->silence, MIN(watch->heard_at + SILENCE_LIMIT, watch->expected_by));
}

static void broke(struct watch *watch, int priority, const char *error, usec_t retry_after)
{
	usec_t delay = backoff_delay(&watch->seed, FIRST_RETRY, watch->failures++, BACKOFF_CAP);

	if (priority == LOG_DEBUG)
		log_debug("watching %s: %s", watch->query.subject, error);
	else
		log_limited(&watch->log, priority, "watching %s: %s", watch->query.subject, error);
	watch->running = false;
	watch->stream.version = watch->stream.object_version = watch->expected = 0;
	timer_set(watch->recheck, NEVER);
	timer_set(watch->silence, NEVER);
	timer_set_in(watch->resume, MAX(delay, MIN(retry_after, RETRY_AFTER_CAP)));
}

static bool on_data(void *data, struct buffer *received)
{
	struct watch *watch = data;

	watch->heard_at = clock_now();
	watch->err = stream_read(&watch->stream, received, &watch->error);
	arm_silence(watch);
	return !watch->err;
}

static void start(struct watch *watch);

static void on_done(void *data, const struct response *response)
{
	struct watch *watch = data;
	bool healthy = clock_now() - watch->started_at >= HEALTHY_AFTER;

	if (healthy)
		watch->failures = 0;
	if (watch->err)
		broke(watch, watch->err == -ESTALE ? LOG_DEBUG : LOG_WARNING, watch->error, 0);
	else if (response->error)
		broke(watch, LOG_WARNING, response->error, response->retry_after);
	else if (clock_now() - watch->started_at < SHORTEST_LIFE)
		broke(watch, LOG_DEBUG, "the server ended it early", 0);
	else
		start(watch);
}

static void start(struct watch *watch)
{
	usec_t life = jitter(&watch->seed, SHORTEST_LIFE + SEC, LONGEST_LIFE);
	struct request request = query_watch_request(&watch->query, watch->stream.version, life);

	watch->running = true;
	watch->err = 0;
	watch->stream.scanned = 0;
	watch->started_at = watch->heard_at = clock_now();
	request.on_data = on_data;
	request.on_done = on_done;
	request.data = watch;
	channel_send(watch->channel, request);
	arm_silence(watch);
}

static void on_silence(int fd, short what, void *data)
{
	struct watch *watch = data;
	bool overdue = watch->expected_by <= clock_now();

	channel_reset(watch->channel);
	watch->failures = 0;
	/* A server that sends no bookmarks is allowed to be quiet. */
	broke(watch, overdue ? LOG_WARNING : LOG_DEBUG, "the connection has gone silent", 0);
}

static void on_resume(int fd, short what, void *data)
{
	struct watch *watch = data;

	watch->on_gap(watch->stream.data);
}

static void arm_recheck(struct watch *watch)
{
	usec_t interval = watch->recheck_interval;

	if (!interval)
		return;
	/* The watch has shown a future that etcd no longer has, unless the answer merely trailed
	 * it. */
	if (watch->stream.object_version > watch->latest && watch->latest)
		interval = MIN(interval, DOUBTFUL_RECHECK);
	timer_set_in(watch->recheck, jitter(&watch->seed, interval - interval / 4, interval));
}

void watch_from(struct watch *watch, uint64_t version)
{
	watch->stream.version = version;
	start(watch);
}

/* It starts from version 0, not from the object's own, which the server may have forgotten. */
void watch_expect(struct watch *watch, uint64_t version)
{
	if (timer_is_set(watch->resume))
		return;
	watch->latest = version;
	arm_recheck(watch);
	if (watch->running)
		arm_silence(watch);
	else
		start(watch);
}

void watch_init(struct watch *watch, struct client *client)
{
	watch->channel = channel_new(client);
	watch->silence = timer_new(client->loop, on_silence, watch);
	watch->resume = timer_new(client->loop, on_resume, watch);
	watch->recheck = timer_new(client->loop, on_resume, watch);
	watch->seed = random_seed();
}

void watch_clear(struct watch *watch)
{
	if (watch->channel)
		channel_reset(watch->channel);
	event_clear(&watch->silence);
	event_clear(&watch->resume);
	event_clear(&watch->recheck);
	free(watch->error);
	*watch = (struct watch){};
}
