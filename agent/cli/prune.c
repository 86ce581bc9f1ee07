#include "cli/cluster.h"
#include "publish/node_json.h"

#define RETRY_PAUSE (250 * MSEC)

struct listing {
	struct channel *channel;
	struct event *next, *deadline;
	struct strv names;
	char *page;
	char *error;
	unsigned failures;
	bool finished;
};

static void listing_clear(struct listing *listing)
{
	strv_clear(&listing->names);
	free(listing->page);
	free(listing->error);
}

static void on_page(void *data, const struct response *response)
{
	struct listing *listing = data;

	text_assign(&listing->error, xstrdup(response->error));
	if (!response->error && !node_list_read(response->body, &listing->names, &listing->page))
		listing->error = xstrdup("the reply is not a list of Nodes");

	/* A server that says when to come back is working. */
	listing->failures = listing->error ? listing->failures + !response->retry_after : 0;
	listing->finished = listing->error ? listing->failures >= MAX_FAILURES : !listing->page;
	if (!listing->finished)
		timer_set_in(listing->next,
			     listing->error ? MAX(RETRY_PAUSE, response->retry_after) : 0);
}

static void on_next(int fd, short what, void *data)
{
	struct listing *listing = data;
	struct request request = node_list_request(listing->page);

	request.on_done = on_page;
	request.data = listing;
	channel_send(listing->channel, request);
}

static void on_deadline(int fd, short what, void *data)
{
	struct listing *listing = data;

	if (listing->finished)
		return;
	channel_reset(listing->channel);
	timer_set(listing->next, NEVER);
	text_assign(&listing->error, xasprintf("timed out%s%s", listing->error ? ": " : "",
					       text_or(listing->error, "")));
	listing->finished = true;
}

static void list_nodes(struct cluster *cluster, struct listing *listing)
{
	listing->channel = cluster->node_writer.channel;
	listing->next = timer_new(cluster->loop, on_next, listing);
	listing->deadline = timer_new(cluster->loop, on_deadline, listing);
	timer_set_in(listing->next, 0);
	timer_set_in(listing->deadline, cluster->options->agent.timeout);
	while (!listing->finished)
		event_base_loop(cluster->loop, EVLOOP_ONCE);
	event_clear(&listing->next);
	event_clear(&listing->deadline);
}

static enum exit_code prune_all(struct cluster *cluster)
{
	CLEANUP(listing_clear) struct listing listing = {};
	enum exit_code worst = EXIT_YES;
	size_t failed = 0; /* Nodes in a row */

	list_nodes(cluster, &listing);
	if (listing.error) {
		log_error("listing the Nodes at %s: %s", cluster->client.credentials.server,
			  listing.error);
		return EXIT_FAILED;
	}
	for (size_t i = 0; i < listing.names.count; i++) {
		enum sync_result result;

		node_writer_set_node(
			&cluster->node_writer,
			(struct node_name){ xstrdup(listing.names.items[i]), "the list of Nodes" });
		cluster->node_writer.report = (struct report){ .node = listing.names.items[i] };

		enum exit_code code = cluster_settle(cluster, &result);

		worst = MAX(worst, code);
		failed = result == SYNC_FAILED ? failed + 1 : 0;
		/* The fault is the server's, and would cost each of the others the same wait. */
		if (failed >= MAX_FAILURES) {
			log_error("stopped with %zu of %zu Nodes not pruned",
				  listing.names.count - (i + 1 - failed), listing.names.count);
			break;
		}
	}
	return worst;
}

static enum exit_code run(const struct options *options)
{
	CLEANUP(catalogue_freep)
	struct catalogue *catalogue = command_load_rules(&options->agent.rules);
	CLEANUP(damper_clear) struct damper damper = {};
	CLEANUP(cluster_clear) struct cluster cluster = {};

	if (!catalogue)
		return EXIT_USAGE;
	if (options->all_nodes && text_equal(options->agent.node_name_origin, "--node-name")) {
		log_error("--all-nodes and --node-name exclude each other");
		return EXIT_USAGE;
	}
	damper_set_rules(&damper, &catalogue->ruleset);

	enum exit_code code = cluster_open(&cluster, options, &damper);

	if (code != EXIT_YES)
		return code;
	cluster.node_writer.pruning = true;
	code = options->all_nodes ? prune_all(&cluster) : cluster_settle_own_node(&cluster);
	if (code == EXIT_YES)
		log_info("nothing of the agent's is left on %s%s",
			 options->all_nodes ? "any Node" : "Node ",
			 options->all_nodes ? "" : cluster.node_writer.name.name);
	return code;
}

const struct command prune_command = { "prune", COMMAND_PRUNE, NULL,
				       "Remove all that the agent put on the Node", run };
