#include "daemon/daemon.h"

#include <errno.h>
#include <signal.h>

#include "daemon/http.h"
#include "daemon/metrics.h"
#include "daemon/notify.h"
#include "daemon/observer.h"
#include "daemon/reload.h"
#include "publish/events.h"
#include "publish/nfd_file.h"
#include "publish/node_writer.h"

#define CREDENTIALS_RETRY SEC

struct daemon {
	const struct daemon_settings *settings;
	struct event_base *loop;
	struct event *signals[3];
	bool stopping;
	int result;

	struct reloader reloader;
	struct observer observer;
	struct features features; /* with --features-file; otherwise the next group */

	struct client client;
	struct node_writer node_writer; /* has no Node until there are credentials */
	struct events events;
	struct event *connect;
	char *connect_error;

	struct metrics metrics;
	struct http_server http;
	struct notifier notifier;
};

static bool is_in_sync(const struct daemon *daemon)
{
	return daemon->features.written || reconciler_in_sync(&daemon->node_writer.reconciler);
}

static char *describe_state(const struct daemon *daemon)
{
	const struct node_writer *node_writer = &daemon->node_writer;

	if (daemon->features.path)
		return xasprintf("%s is %sin sync", daemon->features.path,
				 is_in_sync(daemon) ? "" : "not ");
	if (!node_writer->name.name)
		return xasprintf("waiting for credentials: %s",
				 text_or(daemon->connect_error, "starting"));
	if (is_in_sync(daemon))
		return xasprintf("Node %s is in sync", node_writer->name.name);
	if (report_has_overflow(&node_writer->report))
		return xasprintf("Node %s is not in sync: " OVER_BUDGET, node_writer->name.name);
	if (node_writer->reconciler.blocked)
		return xasprintf("Node %s is not in sync: the server refuses some changes",
				 node_writer->name.name);
	return xasprintf("Node %s is not in sync: %s", node_writer->name.name,
			 text_or(node_writer->error, "updating"));
}

static void on_decision(void *data, const struct goal *goal)
{
	struct daemon *daemon = data;
	AUTO_FREE char *state = describe_state(daemon);

	metrics_observe(&daemon->metrics, goal, &daemon->node_writer.reconciler,
			is_in_sync(daemon));

	AUTO_FREE char *status =
		xasprintf("%s; %zu of %zu rules ready%s", state, daemon->metrics.ready,
			  daemon->metrics.rules.count,
			  daemon->metrics.rules_valid ? "" : "; a rule file is broken");

	notifier_update(&daemon->notifier, is_in_sync(daemon), status);
}

static void on_written(void *data, const struct patch *patch)
{
	struct daemon *daemon = data;

	events_add(&daemon->events, patch);
}

static void on_change(void *data)
{
	struct daemon *daemon = data;

	if (daemon->features.path) {
		features_advance(&daemon->features);
	} else if (daemon->node_writer.name.name) {
		node_writer_advance(&daemon->node_writer);
	} else {
		CLEANUP(goal_clear)
		struct goal goal = goal_build(&daemon->observer.damper, NULL, NULL);

		on_decision(daemon, &goal);
	}
}

static void warn_of_selectors(const struct ruleset *ruleset)
{
	FOREACH(rule, ruleset->rules)
		if (rule->selector.count)
			log_warning("%s: rule %s is left out: with --features-file there is no "
				    "Node for its nodeSelector",
				    rule->origin, rule->name);
}

static void on_rules(void *data)
{
	struct daemon *daemon = data;
	const struct catalogue *catalogue = daemon->reloader.catalogue;

	if (daemon->features.path)
		warn_of_selectors(&catalogue->ruleset);
	observer_set_rules(&daemon->observer, &catalogue->ruleset);
	metrics_set_rules(&daemon->metrics, &catalogue->ruleset);
	daemon->metrics.rules_valid = !catalogue->errors.count;
	daemon->metrics.reload_failures += !daemon->metrics.rules_valid;
	on_change(daemon);
}

static void give_up(struct daemon *daemon, int err, const char *error)
{
	log_error("%s", error);
	daemon->result = err;
	daemon->stopping = true;
}

static void follow_node(struct daemon *daemon)
{
	const struct daemon_settings *settings = daemon->settings;
	AUTO_FREE char *error = NULL;
	struct node_name name;
	int err = node_name_find(settings->node_name, settings->node_name_origin,
				 &daemon->client.credentials.identity, &name, &error);

	if (err) {
		give_up(daemon, err, error);
		return;
	}
	log_info("labelling Node %s (the name comes from %s) at %s", name.name, name.origin,
		 daemon->client.credentials.server);
	events_init(&daemon->events, &daemon->client, name.name);
	node_writer_set_node(&daemon->node_writer, name);
	daemon->node_writer.recheck_interval = settings->resync;
	node_writer_follow(&daemon->node_writer, true);
}

/* On a new node, the kubelet writes its credential only after we have started. */
static void on_connect(int fd, short what, void *data)
{
	struct daemon *daemon = data;
	AUTO_FREE char *error = NULL;
	int err = client_load_credentials(&daemon->client, &error);

	if (!err) {
		follow_node(daemon);
	} else if (err == -ENOTSUP) {
		give_up(daemon, err, error);
	} else {
		if (!text_equal(error, daemon->connect_error))
			log_warning("waiting for credentials: %s", error);
		text_assign(&daemon->connect_error, TAKE(error));
		timer_set_in(daemon->connect, CREDENTIALS_RETRY);
	}
	on_change(daemon);
}

static int answer(void *data, const char *path, struct buffer *body)
{
	const struct daemon *daemon = data;

	if (text_equal(path, "/metrics")) {
		metrics_render(&daemon->metrics, &daemon->client, body);
		return 200;
	}
	if (text_equal(path, "/healthz")) {
		buffer_printf(body, "ok\n");
		return 200;
	}
	if (!text_equal(path, "/readyz")) {
		buffer_printf(body, "try /healthz, /readyz or /metrics\n");
		return 404;
	}

	/* Anyone may ask, so the details stay in the log. */
	bool complete = catalogue_is_complete(daemon->reloader.catalogue);

	buffer_printf(body, "%s\n",
		      !complete		   ? "some rules are not loaded"
		      : is_in_sync(daemon) ? "ok"
					   : "not in sync");
	return complete && is_in_sync(daemon) ? 200 : 503;
}

static void on_signal(int number, short what, void *data)
{
	struct daemon *daemon = data;

	if (number == SIGHUP)
		reloader_reload(&daemon->reloader);
	else
		daemon->stopping = true;
}

static void set_up_output(struct daemon *daemon)
{
	const struct daemon_settings *settings = daemon->settings;

	if (settings->features_file) {
		daemon->features =
			(struct features){ settings->features_file, &daemon->observer.damper,
					   on_decision, daemon };
		features_init(&daemon->features, daemon->loop);
		return;
	}
	client_init(&daemon->client, daemon->loop, settings->kubeconfig, settings->context);
	daemon->node_writer = (struct node_writer){ .settings = settings->goal,
						    .on_decision = on_decision,
						    .on_written = on_written,
						    .data = daemon };
	node_writer_init(&daemon->node_writer, &daemon->client, &daemon->observer.damper);
	daemon->connect = timer_new(daemon->loop, on_connect, daemon);
	timer_set_in(daemon->connect, 0);
}

static int start(struct daemon *daemon, char **error)
{
	static const int signals[ARRAY_SIZE(daemon->signals)] = { SIGHUP, SIGINT, SIGTERM };
	const struct daemon_settings *settings = daemon->settings;

	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		daemon->signals[i] =
			listener_new(daemon->loop, signals[i], EV_SIGNAL, on_signal, daemon);
	notifier_init(&daemon->notifier, daemon->loop);
	observer_init(&daemon->observer, settings->host_root);
	daemon->observer.damper.grace = settings->grace;
	daemon->observer.damper.hold_down = settings->hold_down;

	daemon->http = (struct http_server){ answer, daemon };

	int err = settings->listen
			  ? http_listen(&daemon->http, daemon->loop, settings->listen, error)
			  : 0;

	if (err)
		return err;
	err = observer_listen(&daemon->observer, daemon->loop, settings->resync, on_change, daemon);
	if (err)
		return fail(error, -EIO, "cannot listen to the kernel's uevents: %s",
			    strerror(-err));

	set_up_output(daemon);
	daemon->reloader = (struct reloader){ &settings->rules, on_rules, daemon };
	reloader_start(&daemon->reloader, daemon->loop);
	return 0;
}

static int prune(struct daemon *daemon, char **error)
{
	struct node_writer *node_writer = &daemon->node_writer;

	if (daemon->features.path) {
		int err = features_remove(&daemon->features);

		return err ? fail(error, -EIO, "cannot remove %s: %s", daemon->features.path,
				  strerror(-err))
			   : 0;
	}
	if (!node_writer->name.name)
		return fail(error, -EIO, "cannot prune: there are no credentials");

	node_writer_follow(node_writer, false);
	node_writer->settings.pruning = true;

	enum sync_result result = node_writer_finish(node_writer, daemon->settings->timeout);

	return result == SYNC_DONE || result == SYNC_MISSING
		       ? 0
		       : fail(error, -EIO, "cannot prune: %s", node_writer->error);
}

static void daemon_clear(struct daemon *daemon)
{
	http_clear(&daemon->http);
	events_clear(&daemon->events);
	node_writer_clear(&daemon->node_writer);
	if (daemon->client.loop)
		client_clear(&daemon->client);
	event_clear(&daemon->connect);
	free(daemon->connect_error);
	features_clear(&daemon->features);
	observer_clear(&daemon->observer);
	reloader_clear(&daemon->reloader);
	metrics_clear(&daemon->metrics);
	notifier_clear(&daemon->notifier);
	for (size_t i = 0; i < ARRAY_SIZE(daemon->signals); i++)
		event_clear(&daemon->signals[i]);
	loop_freep(&daemon->loop);
}

int daemon_run(const struct daemon_settings *settings)
{
	CLEANUP(daemon_clear) struct daemon daemon = { .settings = settings, .loop = loop_new() };
	AUTO_FREE char *error = NULL;
	int err = start(&daemon, &error);

	while (!err && !daemon.stopping)
		event_base_loop(daemon.loop, EVLOOP_ONCE);
	notifier_stopping(&daemon.notifier);
	if (!err && !daemon.result && settings->prune_on_exit)
		err = prune(&daemon, &error);
	if (err)
		give_up(&daemon, err, error);
	return daemon.result;
}
