#include "publish/events.h"

#include <inttypes.h>

#include "base/backoff.h"
#include "base/label.h"
#include "decide/readiness.h"

#define BURST 10
#define REFILL_TIME (30 * SEC)
#define MAX_QUEUED 64
#define PATIENCE (10 * SEC)
#define REASON_LOST "DriverLost"

static char *render(const struct events *events, const char *reason, const char *cause)
{
	CLEANUP(json_putp) json_object *event = json_new_object();
	json_object *about = json_set_object(event, "involvedObject");
	json_object *source = json_set_object(event, "source");
	/* Named here, so that sending it twice stores it once. */
	AUTO_FREE char *name = xasprintf("driverlabel.%016" PRIx64, random_seed());
	AUTO_FREE char *message = xstrndup(cause, 1000);
	AUTO_FREE char *now = timestamp_format(time(NULL));
	bool is_warning = text_equal(reason, REASON_LOST) || text_equal(reason, REASON_BROKEN);

	json_set_string(json_set_object(event, "metadata"), "name", name);
	json_set_string(about, "apiVersion", "v1");
	json_set_string(about, "kind", "Node");
	json_set_string(about, "name", events->node);
	/* The kubelet's convention, which `kubectl describe node` looks for. */
	json_set_string(about, "uid", events->node);
	json_set_string(source, "component", "driverlabel");
	json_set_string(source, "host", events->node);
	json_set_string(event, "type", is_warning ? "Warning" : "Normal");
	json_set_string(event, "reason", reason);
	json_set_string(event, "message", message);
	json_set_string(event, "firstTimestamp", now);
	json_set_string(event, "lastTimestamp", now);
	json_set(event, "count", must(json_object_new_int(1)));
	return xstrdup(json_text(event, false));
}

static void drop(struct events *events, size_t index)
{
	free(events->queue.items[index].about);
	free(events->queue.items[index].body);
	VECTOR_REMOVE(events->queue, index);
}

static void schedule(struct events *events, usec_t pause)
{
	if (events->queue.count && !events->sending && !timer_is_set(events->timer))
		timer_set(events->timer,
			  MAX(clock_now() + pause, events->debt - (BURST - 1) * REFILL_TIME));
}

static void on_done(void *data, const struct response *response)
{
	struct events *events = data;
	bool again = !response->code || response->code == 401 || response->code == 429 ||
		     response->code >= 500;

	events->sending = false;
	if (response->error && response->code != 409)
		log_limited(&events->log, LOG_WARNING, "reporting an Event: %s", response->error);
	if (!again)
		drop(events, 0);
	/* Events are rare, and an open connection costs memory at both ends. */
	if (!events->queue.count)
		channel_reset(events->channel);
	schedule(events, again ? MAX(BACKOFF_CAP, MIN(response->retry_after, RETRY_AFTER_CAP)) : 0);
}

static void on_timer(int fd, short what, void *data)
{
	struct events *events = data;

	if (clock_now() < events->quiet_at) {
		timer_set(events->timer, events->quiet_at);
		return;
	}
	events->sending = true;
	events->debt = MAX(events->debt, clock_now()) + REFILL_TIME;
	/* core/v1, because a kubelet's credential may not use events.k8s.io. */
	channel_send(events->channel, (struct request){
					      .verb = "create",
					      .path = xstrdup("/api/v1/namespaces/default/events"),
					      .header = "Content-Type: application/json",
					      .body = xstrdup(events->queue.items[0].body),
					      .timeout = REQUEST_TIMEOUT,
					      .on_done = on_done,
					      .data = events,
				      });
}

/* Of a flapping rule's waiting Events, the last two are enough to tell how it ended. */
static void make_room(struct events *events, const char *about)
{
	size_t kept = 0;

	for (size_t i = events->queue.count; i-- > (size_t)events->sending;)
		if (text_equal(events->queue.items[i].about, about) && ++kept > 1 &&
		    events->queue.count >= BURST)
			drop(events, i);
	if (events->queue.count >= MAX_QUEUED)
		drop(events, events->sending);
}

static const char *reason_for(const struct change *change)
{
	if (!change->landed || !change_is_of(change, OUTPUT_LABEL) || !change->rule ||
	    change->repair || text_ends_with(change->key, SUFFIX_MANAGED))
		return NULL;
	if (change->value)
		return change->old ? NULL : "DriverReady";
	if (change->state == STATE_SKIPPED)
		return "RuleUnselected";
	return change->state == STATE_READY ? NULL : REASON_LOST;
}

static void enqueue(struct events *events, const char *about, const char *reason, const char *cause)
{
	if (!events->queue.count)
		events->waiting_since = clock_now();
	make_room(events, about);
	*VECTOR_PUSH(events->queue) =
		(struct node_event){ xstrdup(about), render(events, reason, cause) };
}

/* Not while labels are changing: the TLS handshake for an Event would hold one up. */
static void send_when_quiet(struct events *events)
{
	usec_t pause = jitter(&events->seed, SEC, 2 * SEC);

	events->quiet_at = MIN(clock_now() + pause, events->waiting_since + PATIENCE);
	schedule(events, pause);
}

void events_add(struct events *events, const struct patch *patch)
{
	CLEANUP(strmap_clear) struct strmap told = {};

	FOREACH(change, patch->changes) {
		const char *reason = reason_for(change);

		if (!reason || strmap_has(&told, change->rule))
			continue;
		strmap_set(&told, change->rule, NULL);
		enqueue(events, change->rule, reason, change->cause);
	}
	send_when_quiet(events);
}

void events_add_broken(struct events *events, const char *path, const char *error)
{
	enqueue(events, path, REASON_BROKEN, error);
	send_when_quiet(events);
}

void events_init(struct events *events, struct client *client, const char *node)
{
	*events = (struct events){ .node = node,
				   .channel = channel_new(client),
				   .seed = random_seed() };
	events->timer = timer_new(client->loop, on_timer, events);
}

void events_clear(struct events *events)
{
	if (events->channel)
		channel_reset(events->channel);
	while (events->queue.count)
		drop(events, 0);
	free(events->queue.items);
	event_clear(&events->timer);
	*events = (struct events){};
}
