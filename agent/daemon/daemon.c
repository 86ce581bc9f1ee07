#include "daemon/daemon.h"

#include <errno.h>
#include <signal.h>

#include "daemon/http.h"
#include "daemon/link.h"
#include "daemon/metrics.h"
#include "daemon/notify.h"
#include "daemon/observer.h"
#include "probes/boot.h"
#include "publish/nfd_file.h"

struct daemon {
	const struct daemon_settings *settings;
	struct event_base *loop;
	struct workers *workers;
	struct event *signals[3];
	char *boot_id;
	bool stopping;
	int result;

	struct reloader reloader;
	struct observer observer;

	/* The labels go to one of these two. */
	struct link link;
	struct nfd_file nfd_file;

	struct metrics metrics;
	struct http_server http;
	struct notifier notifier;
};

static bool is_in_sync(const struct daemon *daemon)
{
	bool is_written = daemon->nfd_file.in_sync || link_is_in_sync(&daemon->link);

	return is_written && damper_has_judged(&daemon->observer.damper);
}

static char *describe_destination(const struct daemon *daemon)
{
	const char *path = daemon->settings->features_file;

	if (!path)
		return link_describe(&daemon->link);
	return xasprintf("%s is %sin sync", path, is_in_sync(daemon) ? "" : "not ");
}

static void on_decision(void *data, const struct goal *goal)
{
	struct daemon *daemon = data;
	struct metrics *metrics = &daemon->metrics;

	metrics_observe(metrics, goal, &daemon->link.node_writer.reconciler, is_in_sync(daemon));

	AUTO_FREE char *state = describe_destination(daemon);
	AUTO_FREE char *status = xasprintf("%s; %zu of %zu rules ready%s", state, metrics->ready,
					   metrics->rules.count,
					   metrics->rules_valid ? "" : "; a rule file is broken");

	notifier_update(&daemon->notifier, is_in_sync(daemon), status);
}

static void on_recall(void *data, const struct state *state, const struct strmap *latches)
{
	struct daemon *daemon = data;

	reloader_recall(&daemon->reloader, state);
	observer_recall(&daemon->observer, latches);
}

static void on_name(void *data, const char *node_name)
{
	struct daemon *daemon = data;
	prober_name_node(&daemon->observer.prober, node_name);
}

static void give_up(void *data, int err, const char *error)
{
	struct daemon *daemon = data;

	log_error("%s", error);
	daemon->result = err;
	daemon->stopping = true;
}

static void advance_file(struct daemon *daemon)
{
	struct nfd_file *file = &daemon->nfd_file;

	file->keeps_state = !daemon->metrics.rules_valid;
	if (file->renewal) {
		nfd_file_advance(file);
		return;
	}

	int err = nfd_file_start(file, daemon->loop);

	if (err) {
		AUTO_FREE char *error = xasprintf("cannot create a timer: %s", strerror(-err));

		give_up(daemon, -EIO, error);
	}
}

/* Nothing is published before the first call, which comes once the first facts are there. */
static void on_change(void *data)
{
	struct daemon *daemon = data;

	if (daemon->settings->features_file)
		advance_file(daemon);
	else
		link_advance(&daemon->link);
}

static void warn_of_selectors(const struct ruleset *ruleset)
{
	FOREACH(rule, ruleset->rules)
		if (rule->selector.count)
			log_warning("%s: rule %s is left out: with --features-file there is no "
				    "Node for its nodeSelector",
				    rule->origin, rule->name);
}

static void warn_of_unpublished(const struct ruleset *ruleset, const bool *publishes)
{
	bool is_told[OUTPUT_KIND_COUNT] = { [OUTPUT_LABEL] = true };

	FOREACH(rule, ruleset->rules) {
		FOREACH(yield, rule->yields) {
			const char *kind = output_types[yield->output]->plural;
			if (publishes[yield->output] || is_told[yield->output])
				continue;
			is_told[yield->output] = true;
			log_warning(
				"%s: rule %s gives %s, which are published only with --publish %s",
				rule->origin, rule->name, kind, kind);
		}
	}
}

static void on_rules(void *data)
{
	struct daemon *daemon = data;
	const struct catalogue *catalogue = daemon->reloader.catalogue;

	if (daemon->settings->features_file)
		warn_of_selectors(&catalogue->ruleset);
	else
		warn_of_unpublished(&catalogue->ruleset, daemon->settings->goal.publishes);
	observer_set_rules(&daemon->observer, &catalogue->ruleset);
	metrics_set_rules(&daemon->metrics, &catalogue->ruleset);
	daemon->metrics.rules_valid = !catalogue->errors.count;
	link_report_broken_files(&daemon->link);

	/* A recall comes from inside a decision, which goes on with these rules. */
	if (daemon->reloader.is_recalling)
		return;
	daemon->metrics.reload_failures += !daemon->metrics.rules_valid;
	if (observer_has_looked(&daemon->observer))
		on_change(daemon);
}

/* NULL if it is ready. Anyone may ask, so what is wrong with a file stays in the log. */
static const char *why_not_ready(const struct daemon *daemon)
{
	const struct catalogue *catalogue = daemon->reloader.catalogue;

	if (!catalogue || !catalogue_is_complete(catalogue))
		return "some rules are not loaded";
	if (daemon->link.report.holdup)
		return daemon->link.report.holdup;
	return is_in_sync(daemon) ? NULL : "not in sync";
}

static int answer(void *data, const char *path, struct buffer *body)
{
	const struct daemon *daemon = data;

	if (text_equal(path, "/metrics")) {
		metrics_render(&daemon->metrics, &daemon->link.client, body);
		return 200;
	}
	if (text_equal(path, "/healthz")) {
		buffer_printf(body, "ok\n");
		return 200;
	}
	if (text_equal(path, "/readyz")) {
		const char *obstacle = why_not_ready(daemon);

		buffer_printf(body, "%s\n", text_or(obstacle, "ok"));
		return obstacle ? 503 : 200;
	}
	buffer_printf(body, "try /healthz, /readyz or /metrics\n");
	return 404;
}

static void on_signal(int number, short what, void *data)
{
	struct daemon *daemon = data;

	if (number == SIGHUP)
		reloader_reload(&daemon->reloader);
	else
		daemon->stopping = true;
}

static void set_up_destination(struct daemon *daemon)
{
	const struct daemon_settings *settings = daemon->settings;
	struct goal_settings goal = settings->goal;

	goal.boot_id = daemon->boot_id;
	goal.latches = &daemon->observer.prober.facts.latches;
	if (settings->features_file) {
		daemon->nfd_file = (struct nfd_file){ .path = settings->features_file,
						      .damper = &daemon->observer.damper,
						      .workers = daemon->workers,
						      .settings = goal,
						      .on_recall = on_recall,
						      .on_decision = on_decision,
						      .data = daemon };
		return;
	}
	daemon->link = (struct link){ .settings = settings,
				      .reloader = &daemon->reloader,
				      .on_name = on_name,
				      .on_recall = on_recall,
				      .on_decision = on_decision,
				      .on_fatal = give_up,
				      .data = daemon };
	link_init(&daemon->link, daemon->loop, &daemon->observer.damper, &goal);
}

static int start(struct daemon *daemon, char **error)
{
	static const int signals[ARRAY_SIZE(daemon->signals)] = { SIGHUP, SIGINT, SIGTERM };
	const struct daemon_settings *settings = daemon->settings;
	int err = 0;

	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		daemon->signals[i] =
			listener_new(daemon->loop, signals[i], EV_SIGNAL, on_signal, daemon);
	daemon->workers = workers_new(daemon->loop);
	daemon->boot_id = boot_id_read();
	notifier_init(&daemon->notifier, daemon->loop);

	observer_init(&daemon->observer, settings->host_root, daemon->loop, daemon->workers);
	prober_name_node(&daemon->observer.prober, settings->node_name);
	daemon->observer.damper.grace = settings->grace;
	daemon->observer.damper.hold_down = settings->hold_down;

	daemon->http = (struct http_server){ answer, daemon };
	if (settings->listen)
		err = http_listen(&daemon->http, daemon->loop, settings->listen, error);
	if (err)
		return err;

	err = observer_listen(&daemon->observer, settings->resync, on_change, daemon);
	if (err)
		return fail(error, -EIO, "cannot listen to the kernel's uevents: %s",
			    strerror(-err));

	daemon->reloader = (struct reloader){ &settings->rules, daemon->workers, on_rules, daemon };
	set_up_destination(daemon);
	reloader_start(&daemon->reloader, daemon->loop);
	return 0;
}

static int prune(struct daemon *daemon, char **error)
{
	const char *path = daemon->settings->features_file;

	if (!path)
		return link_prune(&daemon->link, error);

	int err = nfd_file_remove(&daemon->nfd_file);

	return err ? fail(error, -EIO, "cannot remove %s: %s", path, strerror(-err)) : 0;
}

static void daemon_clear(struct daemon *daemon)
{
	http_clear(&daemon->http);
	link_clear(&daemon->link);
	nfd_file_clear(&daemon->nfd_file);
	observer_clear(&daemon->observer);
	reloader_clear(&daemon->reloader);
	workers_freep(&daemon->workers);
	metrics_clear(&daemon->metrics);
	notifier_clear(&daemon->notifier);
	free(daemon->boot_id);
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
