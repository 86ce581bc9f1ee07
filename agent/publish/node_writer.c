#include "publish/node_writer.h"

#include "publish/patch_json.h"

/* A Node that is made anew has lost its state, and gets ours; so once is enough. */
static void recall(struct node_writer *node_writer, const struct node *node)
{
	node_writer->has_recalled = true;
	if (node_writer->on_recall)
		node_writer->on_recall(
			node_writer->data, &node->state,
			state_latches_of_boot(&node->state, node_writer->settings.boot_id));
}

static const struct strmap *first_labels(struct node_writer *node_writer, const struct node *node)
{
	if (!node_writer->has_first_labels)
		strmap_merge(&node_writer->first_labels, &node->values[OUTPUT_LABEL]);
	node_writer->has_first_labels = true;
	return &node_writer->first_labels;
}

struct goal node_writer_goal(struct node_writer *node_writer)
{
	const struct node *node = node_writer->reconciler.node;
	struct goal_settings settings = node_writer->settings;

	if (node && !node_writer->has_recalled)
		recall(node_writer, node);
	if (node && settings.pruning)
		settings.first_labels = first_labels(node_writer, node);
	settings.now = clock_now();

	struct goal goal = goal_build(node_writer->damper, node, &settings);

	if (node && !settings.pruning && node_writer->describe)
		goal.status = node_writer->describe(node_writer->data, &goal);
	return goal;
}

static void note_failure(struct node_writer *node_writer, const struct reply *reply, bool wrote,
			 const char *error)
{
	const struct node_name *name = &node_writer->name;

	if (reply->kind == REPLY_NOT_FOUND)
		text_assign(&node_writer->error,
			    xasprintf("Node %s does not exist; the name comes from "
				      "%s, and --node-name sets another",
				      name->name, name->origin));
	else if (reply->kind == REPLY_REFUSED)
		text_assign(&node_writer->error,
			    xasprintf("reading Node %s (the name comes from %s): %s", name->name,
				      name->origin, error));
	else
		text_assign(&node_writer->error,
			    xasprintf("%s Node %s at %s: %s", wrote ? "writing" : "reading",
				      name->name, node_writer->client->credentials.server, error));

	/* A server that says when to come back is working. */
	node_writer->failures += !reply->retry_after;
	if (node_writer->following)
		log_limited(&node_writer->error_log, LOG_ERR, "%s", node_writer->error);
}

static void note_outcome(struct node_writer *node_writer, const struct reply *reply, bool wrote,
			 const char *error)
{
	bool answered = reply->kind == REPLY_OK ||
			(wrote && (reply->kind == REPLY_CONFLICT || reply->kind == REPLY_REFUSED));

	node_writer->missing = reply->kind == REPLY_NOT_FOUND;
	if (!answered && wrote && !node_writer->missing &&
	    !node_writer->reconciler.patch.changes.count) {
		/* Only notes are lost, and nothing waits for them. */
		log_limited(&node_writer->error_log, LOG_WARNING, "annotating Node %s: %s",
			    node_writer->name.name, error);
	} else if (!answered) {
		note_failure(node_writer, reply, wrote, error);
	} else if (wrote) {
		/* Not after a read: it may be only the writes that fail. */
		node_writer->failures = 0;
	}
}

static void on_response(void *data, const struct response *response)
{
	struct node_writer *node_writer = data;
	struct reconciler *reconciler = &node_writer->reconciler;
	bool wrote = reconciler->in_flight == STEP_WRITE;
	const char *error;
	struct reply reply = node_reply(response, node_writer->name.name,
					wrote ? &reconciler->patch : NULL, &error);
	uint64_t version = reply.node ? reply.node->version : 0;
	const struct patch *settled = reconciler_done(reconciler, reply, clock_now());

	note_outcome(node_writer, &reply, wrote, error);
	if (!wrote && reply.kind == REPLY_OK && node_writer->on_read)
		node_writer->on_read(node_writer->data, response->body);
	if (settled)
		report_landed(&node_writer->report, settled);
	if (settled && node_writer->on_written)
		node_writer->on_written(node_writer->data, settled);
	if (wrote && (reply.kind == REPLY_OK || reply.kind == REPLY_REFUSED))
		report_refused(&node_writer->report, &reconciler->patch, &reconciler->retries,
			       error);
	if (node_writer->following && (reply.kind == REPLY_OK || reply.kind == REPLY_NOT_FOUND))
		watch_expect(&node_writer->watch, version);
	node_writer_advance(node_writer);
}

static void send_request(struct node_writer *node_writer, struct request request)
{
	request.on_done = on_response;
	request.data = node_writer;
	channel_send(node_writer->channel, request);
}

void node_writer_advance(struct node_writer *node_writer)
{
	struct reconciler *reconciler = &node_writer->reconciler;

	if (node_writer->read_only && reconciler->node)
		return;

	CLEANUP(goal_clear) struct goal goal = node_writer_goal(node_writer);
	usec_t wake;
	enum step step = reconciler_next(reconciler, &goal, clock_now(), &wake);

	if (step == STEP_READ)
		send_request(node_writer, node_read_request(node_writer->name.name));
	else if (step == STEP_WRITE)
		send_request(node_writer, patch_request(reconciler->node, &reconciler->patch));
	timer_set(node_writer->timer, wake);
	report_budgets(&node_writer->report, &goal);

	if (node_writer->error && reconciler_in_sync(reconciler)) {
		if (node_writer->following)
			log_info("Node %s is in sync", node_writer->name.name);
		free(TAKE(node_writer->error));
		node_writer->failures = 0;
	}
	if (node_writer->on_decision)
		node_writer->on_decision(node_writer->data, &goal);
}

static void on_timer(int fd, short what, void *data)
{
	node_writer_advance(data);
}

static bool on_node(void *data, json_object *object, bool deleted)
{
	struct node_writer *node_writer = data;
	struct node *node = node_from_json(object, node_writer->name.name);

	if (!node)
		return false;
	reconciler_observe(&node_writer->reconciler, node, deleted);
	node_writer_advance(node_writer);
	return true;
}

static void on_gap(void *data)
{
	struct node_writer *node_writer = data;

	node_writer->reconciler.stale = true;
	node_writer_advance(node_writer);
}

void node_writer_follow(struct node_writer *node_writer, bool follow)
{
	watch_clear(&node_writer->watch);
	node_writer->following = follow;
	if (!follow)
		return;

	const char *name = node_writer->name.name;

	text_assign(&node_writer->watch_subject, xasprintf("Node %s", name));
	text_assign(&node_writer->watch_selector, xasprintf("metadata.name=%s", name));
	node_writer->watch = (struct watch){
		.query = { .resource = "nodes",
			   .subject = node_writer->watch_subject,
			   .field_selector = node_writer->watch_selector },
		.stream = { on_node, node_writer },
		.on_gap = on_gap,
		.recheck_interval = node_writer->recheck_interval,
	};
	watch_init(&node_writer->watch, node_writer->client);
}

static bool has_finished(const struct node_writer *node_writer, enum sync_result *result)
{
	const struct reconciler *reconciler = &node_writer->reconciler;
	bool idle = reconciler->in_flight == STEP_WAIT;

	if (node_writer->missing && !reconciler->node)
		*result = SYNC_MISSING;
	else if (node_writer->read_only ? reconciler->node != NULL
					: idle && reconciler_in_sync(reconciler))
		*result = SYNC_DONE;
	else if (idle && reconciler->node && !reconciler->stale && reconciler->blocked)
		*result = SYNC_REFUSED;
	else if (node_writer->failures >= MAX_FAILURES)
		*result = SYNC_FAILED;
	else
		return false;
	return true;
}

static void on_deadline(int fd, short what, void *data)
{
	*(bool *)data = true;
}

enum sync_result node_writer_finish(struct node_writer *node_writer, usec_t timeout)
{
	enum sync_result result = SYNC_FAILED;
	bool late = false;
	struct event *deadline = timer_new(node_writer->client->loop, on_deadline, &late);

	timer_set_in(deadline, timeout);
	node_writer->failures = 0;
	node_writer_advance(node_writer);
	while (!has_finished(node_writer, &result) && !late)
		event_base_loop(node_writer->client->loop, EVLOOP_ONCE);
	event_clear(&deadline);
	timer_set(node_writer->timer, NEVER);
	if (node_writer->reconciler.in_flight != STEP_WAIT)
		channel_reset(node_writer->channel);

	if (result == SYNC_REFUSED)
		text_assign(&node_writer->error,
			    xasprintf("Node %s is not in sync: %s", node_writer->name.name,
				      report_has_overflow(&node_writer->report)
					      ? OVER_BUDGET
					      : "the server refused some changes"));
	else if (result == SYNC_FAILED && late)
		text_assign(&node_writer->error,
			    xasprintf("timed out after %g s on Node %s%s%s", (double)timeout / SEC,
				      node_writer->name.name, node_writer->error ? ": " : "",
				      text_or(node_writer->error, "")));
	return result;
}

static void forget_node(struct node_writer *node_writer)
{
	reconciler_clear(&node_writer->reconciler);
	strmap_clear(&node_writer->first_labels);
	free(TAKE(node_writer->name.name));
	free(TAKE(node_writer->error));
	node_writer->has_first_labels = node_writer->has_recalled = node_writer->missing = false;
}

void node_writer_set_node(struct node_writer *node_writer, struct node_name name)
{
	forget_node(node_writer);
	node_writer->name = name;
	node_writer->reconciler = (struct reconciler){ .retries.seed = random_seed() };
}

void node_writer_init(struct node_writer *node_writer, struct client *client,
		      const struct damper *damper)
{
	node_writer->client = client;
	node_writer->damper = damper;
	node_writer->channel = channel_new(client);
	node_writer->timer = timer_new(client->loop, on_timer, node_writer);
}

void node_writer_clear(struct node_writer *node_writer)
{
	watch_clear(&node_writer->watch);
	free(node_writer->watch_subject);
	free(node_writer->watch_selector);
	event_clear(&node_writer->timer);
	forget_node(node_writer);
}
