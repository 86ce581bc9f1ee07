#include "daemon/link.h"

#include <errno.h>

#define CREDENTIALS_RETRY SEC

static bool has_node(const struct link *link)
{
	return link->node_writer.name.name;
}

bool link_is_in_sync(const struct link *link)
{
	return reconciler_in_sync(&link->node_writer.reconciler);
}

static const char *why_not_in_sync(const struct node_writer *node_writer)
{
	if (report_has_overflow(&node_writer->report))
		return OVER_BUDGET;
	if (node_writer->reconciler.blocked)
		return "the server refuses some changes";
	return text_or(node_writer->error, "updating");
}

char *link_describe(const struct link *link)
{
	const char *node = link->node_writer.name.name;

	if (!node)
		return xasprintf("waiting for credentials: %s",
				 text_or(link->connect_error, "starting"));
	if (link_is_in_sync(link))
		return xasprintf("Node %s is in sync", node);
	return xasprintf("Node %s is not in sync: %s", node, why_not_in_sync(&link->node_writer));
}

static void list_file_errors(const struct catalogue *catalogue, struct strmap *errors)
{
	FOREACH(broken, catalogue->ruleset.broken)
		if (broken->damage != DAMAGE_NOT_LISTED)
			strmap_set(errors, broken->path, broken->error);
	FOREACH(file, catalogue->files)
		if (file->error)
			strmap_set(errors, file->path, file->error);
}

void link_report_broken_files(struct link *link)
{
	struct strmap errors = {};

	if (!has_node(link))
		return;

	list_file_errors(link->reloader->catalogue, &errors);
	FOREACH(error, errors)
		if (!text_equal(error->value, strmap_get(&link->reported_errors, error->key)))
			events_add_broken(&link->events, error->key, error->value);
	strmap_clear(&link->reported_errors);
	link->reported_errors = errors;
}

static void follow_node(struct link *link)
{
	const struct daemon_settings *settings = link->settings;
	AUTO_FREE char *error = NULL;
	struct node_name name;
	int err = node_name_find(settings->node_name, settings->node_name_origin,
				 &link->client.credentials.identity, &name, &error);

	if (err) {
		link->on_fatal(link->data, err, error);
		return;
	}

	log_info("labelling Node %s (the name comes from %s) at %s", name.name, name.origin,
		 link->client.credentials.server);
	link->on_name(link->data, name.name);
	events_init(&link->events, &link->client, name.name);
	node_writer_set_node(&link->node_writer, name);
	node_writer_follow(&link->node_writer, true);
	link_report_broken_files(link);
	if (settings->rules_namespace)
		configmaps_start(&link->configmaps, &link->client);
}

/* On a new node, the kubelet writes its credential only after we have started. */
static void on_connect(int fd, short what, void *data)
{
	struct link *link = data;
	AUTO_FREE char *error = NULL;
	int err = client_load_credentials(&link->client, &error);

	if (!err) {
		follow_node(link);
	} else if (err == -ENOTSUP) {
		link->on_fatal(link->data, err, error);
	} else {
		if (!text_equal(error, link->connect_error))
			log_warning("waiting for credentials: %s", error);
		text_assign(&link->connect_error, TAKE(error));
		timer_set_in(link->connect, CREDENTIALS_RETRY);
	}
	link_advance(link);
}

void link_advance(struct link *link)
{
	if (has_node(link)) {
		node_writer_advance(&link->node_writer);
		return;
	}
	if (!link->connect) {
		link->connect = timer_new(link->client.loop, on_connect, link);
		timer_set_in(link->connect, 0);
	}

	CLEANUP(goal_clear) struct goal goal = goal_build(link->node_writer.damper, NULL, NULL);

	link->on_decision(link->data, &goal);
}

static void on_recall(void *data, const struct state *state, const struct strmap *latches)
{
	struct link *link = data;

	link->on_recall(link->data, state, latches);
}

static char *describe(void *data, const struct goal *goal)
{
	struct link *link = data;

	return self_report_describe(&link->report, goal, link->reloader->catalogue);
}

static void on_decision(void *data, const struct goal *goal)
{
	struct link *link = data;

	link->on_decision(link->data, goal);
}

static void on_written(void *data, const struct patch *patch)
{
	struct link *link = data;

	events_add(&link->events, patch);
}

void link_init(struct link *link, struct event_base *loop, const struct damper *damper,
	       const struct goal_settings *goal)
{
	const struct daemon_settings *settings = link->settings;

	client_init(&link->client, loop, settings->kubeconfig, settings->context);
	link->node_writer = (struct node_writer){ .settings = *goal,
						  .recheck_interval = settings->resync,
						  .on_recall = on_recall,
						  .describe = describe,
						  .on_decision = on_decision,
						  .on_written = on_written,
						  .data = link };
	node_writer_init(&link->node_writer, &link->client, damper);
	link->report.settings = settings;
	link->configmaps = (struct configmaps){ settings->rules_namespace, link->reloader,
						&link->node_writer };
	if (settings->rules_namespace)
		configmaps_announce(&link->configmaps);
}

int link_prune(struct link *link, char **error)
{
	struct node_writer *node_writer = &link->node_writer;

	if (!has_node(link))
		return fail(error, -EIO, "cannot prune: there are no credentials");

	node_writer_follow(node_writer, false);
	node_writer->settings.pruning = true;

	enum sync_result result = node_writer_finish(node_writer, link->settings->timeout);

	if (result == SYNC_DONE || result == SYNC_MISSING)
		return 0;
	return fail(error, -EIO, "cannot prune: %s", node_writer->error);
}

void link_clear(struct link *link)
{
	if (!link->client.loop)
		return;
	configmaps_clear(&link->configmaps);
	events_clear(&link->events);
	node_writer_clear(&link->node_writer);
	client_clear(&link->client);
	self_report_clear(&link->report);
	event_clear(&link->connect);
	free(link->connect_error);
	strmap_clear(&link->reported_errors);
}
