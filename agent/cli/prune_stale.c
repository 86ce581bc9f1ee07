/*
 * `prune --all-nodes --stale`. An old timestamp only makes a Node a suspect, since the agent's
 * clock may be wrong, or the API server may just have come back. A suspect is dead once it has also
 * stayed silent for a whole interval, during which the server answered.
 */
#include "base/backoff.h"
#include "cli/expiry.h"

#define DEFAULT_MAX_STALE "10%"
#define LOOK_INTERVAL SEC
#define MAX_CONFLICTS 10
/* For the Retry-After of a busy server. */
#define MAX_THROTTLES 5

/* A finished request. It owns its members. */
struct answer {
	bool arrived;
	long status; /* the HTTP code of an error that the API server itself gave, or 0 */
	char *error;
	usec_t retry_after;
	json_object *body;
};

enum finding {
	FINDING_SILENT,
	FINDING_CLEARED, /* its agent has beaten, or the Node is gone */
	FINDING_FAILED,
};

static void answer_clear(struct answer *answer)
{
	free(answer->error);
	json_object_put(answer->body);
	*answer = (struct answer){};
}

static void on_response(void *data, const struct response *response)
{
	*(struct answer *)data =
		(struct answer){ .arrived = true,
				 .status = response->is_status ? response->code : 0,
				 .error = xstrdup(response->error),
				 .retry_after = response->retry_after,
				 .body = json_object_get(response->body) };
}

static void on_pause_over(int fd, short what, void *data)
{
	*(bool *)data = true;
}

static void pause_for(struct cluster *cluster, usec_t delay)
{
	bool over = false;
	struct event *timer = timer_new(cluster->loop, on_pause_over, &over);

	timer_set_in(timer, delay);
	while (!over)
		event_base_loop(cluster->loop, EVLOOP_ONCE);
	event_clear(&timer);
}

/* Borrows the request's strings. */
static void ask(struct cluster *cluster, const struct request *request, struct answer *answer)
{
	for (unsigned throttles = 0;; throttles++) {
		struct request copy = *request;

		answer_clear(answer);
		copy.path = xstrdup(request->path);
		copy.body = xstrdup(request->body);
		copy.timeout = REQUEST_TIMEOUT;
		copy.on_done = on_response;
		copy.data = answer;
		channel_send(cluster->node_writer.channel, copy);
		while (!answer->arrived)
			event_base_loop(cluster->loop, EVLOOP_ONCE);
		if (!answer->retry_after || throttles == MAX_THROTTLES)
			return;
		pause_for(cluster, MIN(answer->retry_after, RETRY_AFTER_CAP));
	}
}

/* The Node borrows from the answer. */
static enum finding look_at(struct cluster *cluster, const struct suspect *suspect,
			    struct answer *answer, struct fleet_node *node)
{
	AUTO_FREE char *path = xasprintf("/api/v1/nodes/%s", suspect->name);

	ask(cluster, &(struct request){ .verb = "get", .path = path }, answer);
	if (answer->status == 404)
		return FINDING_CLEARED;
	if (answer->error || !fleet_node_read(answer->body, node) ||
	    !text_equal(node->name, suspect->name) || !resource_version_of(answer->body)) {
		log_error("reading Node %s at %s: %s", suspect->name,
			  cluster->client.credentials.server,
			  text_or(answer->error, "the reply is not this Node"));
		return FINDING_FAILED;
	}
	return suspect_is_silent(suspect, node) ? FINDING_SILENT : FINDING_CLEARED;
}

/* Waits until every suspect has beaten, or should have. False if the server failed meanwhile. */
static bool watch_suspects(struct cluster *cluster, const struct expiry *expiry)
{
	usec_t deadline = clock_now() + expiry->watch_time * SEC;
	size_t cleared = 0;

	log_info("the heartbeat looks old on %zu %s; watching for up to %lld s",
		 expiry->suspects.count, nodes_noun(expiry->suspects.count),
		 (long long)expiry->watch_time);
	while (cleared < expiry->suspects.count && clock_now() < deadline) {
		CLEANUP(answer_clear) struct answer answer = {};
		struct fleet_node node;

		switch (look_at(cluster, &expiry->suspects.items[cleared], &answer, &node)) {
		case FINDING_SILENT:
			pause_for(cluster, LOOK_INTERVAL);
			break;
		case FINDING_CLEARED:
			cleared++;
			break;
		case FINDING_FAILED:
			log_error("nothing is pruned: the agents may not have reached the server "
				  "either");
			return false;
		}
	}
	return true;
}

static char *describe_expiry(const struct suspect *dead, const struct strv *removed)
{
	AUTO_FREE char *last = timestamp_format(dead->last_beat);
	AUTO_FREE char *keys = strv_join(removed, ", ");

	return xasprintf("Node %s: condition DriversReady=Unknown, and %s%s removed: the agent's "
			 "heartbeat stopped at %s",
			 dead->name, *keys ? "labels " : "no label", keys, last);
}

/* The status takes changes to labels too, so one write does all. It cannot touch a taint. */
static void send_patch(struct cluster *cluster, const char *name, char *patch,
		       struct answer *answer)
{
	AUTO_FREE char *path = xasprintf("/api/v1/nodes/%s/status?fieldManager=driverlabel", name);

	ask(cluster,
	    &(struct request){ .verb = "patch",
			       .path = path,
			       .header = "Content-Type: application/strategic-merge-patch+json",
			       .body = patch },
	    answer);
}

static enum exit_code expire(struct cluster *cluster, const struct suspect *dead)
{
	for (unsigned conflicts = 0;; conflicts++) {
		CLEANUP(answer_clear) struct answer answer = {};
		CLEANUP(strv_clear) struct strv removed = {};
		struct fleet_node node;
		enum finding finding = look_at(cluster, dead, &answer, &node);

		if (finding == FINDING_FAILED)
			return EXIT_FAILED;
		if (finding == FINDING_CLEARED) {
			log_info("Node %s is left alone: it is no longer stale", dead->name);
			return EXIT_YES;
		}

		AUTO_FREE char *patch = expiry_patch(&node, time(NULL), &removed);
		AUTO_FREE char *description = describe_expiry(dead, &removed);

		if (cluster->options->dry_run) {
			print_line("%s", description);
			return EXIT_NO;
		}
		send_patch(cluster, dead->name, patch, &answer);
		if (!answer.error)
			log_info("%s", description);
		if (!answer.error || answer.status == 404)
			return EXIT_YES;
		if (answer.status != 409 || conflicts == MAX_CONFLICTS) {
			log_error("writing Node %s: %s", dead->name, answer.error);
			return EXIT_FAILED;
		}
	}
}

static enum exit_code expire_all(struct cluster *cluster, const struct suspects *dead)
{
	enum exit_code worst = EXIT_YES;
	unsigned failures = 0; /* in a row */

	FOREACH(suspect, *dead) {
		enum exit_code code = expire(cluster, suspect);

		worst = MAX(worst, code);
		failures = code == EXIT_FAILED ? failures + 1 : 0;
		if (failures == MAX_FAILURES) {
			log_error("stopped after failing on %u Nodes in a row", failures);
			break;
		}
	}
	return worst;
}

static bool find_dead_agents(struct cluster *cluster, struct expiry *expiry)
{
	if (!fleet_visit(cluster, expiry_suspect, expiry))
		return false;
	if (expiry->too_slow)
		log_warning("%zu %s left alone: --heartbeat is longer there than --stale",
			    expiry->too_slow, expiry->too_slow == 1 ? "Node is" : "Nodes are");
	if (!expiry->suspects.count)
		return true;
	return watch_suspects(cluster, expiry) && fleet_visit(cluster, expiry_confirm, expiry);
}

static bool read_flags(const struct options *options, time_t *age, struct stale_limit *limit)
{
	usec_t duration;

	if (!options->stale) {
		log_error("--max-stale needs --stale");
		return false;
	}
	if (!options->all_nodes || options_name_one_node(options)) {
		log_error("--stale needs --all-nodes, and no --node-name");
		return false;
	}
	if (!duration_parse(options->stale, &duration) || duration < SEC) {
		log_error("--stale: \"%s\" is not a duration such as 10m, from 1s to a year",
			  options->stale);
		return false;
	}
	*age = duration / SEC;
	if (!stale_limit_parse(text_or(options->max_stale, DEFAULT_MAX_STALE), limit)) {
		log_error("--max-stale: \"%s\" is neither a number of Nodes nor a percentage such "
			  "as 10%%",
			  options->max_stale);
		return false;
	}
	return true;
}

enum exit_code prune_stale(const struct options *options)
{
	CLEANUP(cluster_clear) struct cluster cluster = {};
	CLEANUP(expiry_clear) struct expiry expiry = {};
	struct stale_limit limit;

	if (!read_flags(options, &expiry.age, &limit))
		return EXIT_USAGE;
	if (cluster_open(&cluster, options, NULL) != EXIT_YES ||
	    !find_dead_agents(&cluster, &expiry))
		return EXIT_FAILED;

	size_t allowed = stale_limit_of(limit, expiry.beating);

	if (expiry.dead.count > allowed) {
		log_error("nothing is pruned: the heartbeat has stopped on %zu of %zu %s, and "
			  "--max-stale allows %zu; raise it if those agents are really dead",
			  expiry.dead.count, expiry.beating, nodes_noun(expiry.beating), allowed);
		return EXIT_NO;
	}
	if (!expiry.dead.count)
		log_info("no agent is stale");
	return expire_all(&cluster, &expiry.dead);
}
