#include "base/label.h"
#include "cli/expiry.h"
#include "kube/listing.h"

static bool add_name(void *names, json_object *node)
{
	const char *name = resource_name_of(node);

	if (!name || !dns_name_is_valid(name))
		return false;
	strv_add(names, name);
	return true;
}

static enum exit_code prune_all(struct cluster *cluster)
{
	CLEANUP(strv_clear) struct strv names = {};
	CLEANUP(listing_clear)
	struct listing listing = {
		.query = { .resource = "nodes", .subject = "the Nodes", .metadata_only = true },
		.on_object = add_name,
		.data = &names,
	};
	enum exit_code worst = EXIT_YES;
	size_t failed = 0; /* Nodes in a row */

	if (!listing_run(&listing, &cluster->client, cluster->node_writer.channel,
			 cluster->options->agent.timeout)) {
		log_error("listing the Nodes at %s: %s", cluster->client.credentials.server,
			  listing.error);
		return EXIT_FAILED;
	}
	for (size_t i = 0; i < names.count; i++) {
		enum sync_result result;

		node_writer_set_node(
			&cluster->node_writer,
			(struct node_name){ xstrdup(names.items[i]), "the list of Nodes" });
		cluster->node_writer.report = (struct report){ .node = names.items[i] };

		enum exit_code code = cluster_settle(cluster, &result);

		worst = MAX(worst, code);
		failed = result == SYNC_FAILED ? failed + 1 : 0;
		/* The fault is the server's, and would cost each of the others the same wait. */
		if (failed >= MAX_FAILURES) {
			log_error("stopped with %zu of %zu Nodes not pruned",
				  names.count - (i + 1 - failed), names.count);
			break;
		}
	}
	return worst;
}

static enum exit_code prune_own(struct cluster *cluster)
{
	enum sync_result result;
	enum exit_code code = cluster_find_own_node(cluster);

	return code == EXIT_YES ? cluster_settle(cluster, &result) : code;
}

static enum exit_code prune_everything(const struct options *options)
{
	CLEANUP(catalogue_freep)
	struct catalogue *catalogue = command_load_rules(&options->agent.rules);
	CLEANUP(damper_clear) struct damper damper = {};
	CLEANUP(cluster_clear) struct cluster cluster = {};

	if (!catalogue)
		return EXIT_USAGE;
	if (options->all_nodes && options_name_one_node(options)) {
		log_error("--all-nodes and --node-name exclude each other");
		return EXIT_USAGE;
	}
	damper_set_rules(&damper, &catalogue->ruleset);

	enum exit_code code = cluster_open(&cluster, options, &damper);

	if (code != EXIT_YES)
		return code;
	cluster.node_writer.settings.pruning = true;
	code = options->all_nodes ? prune_all(&cluster) : prune_own(&cluster);
	if (code == EXIT_YES)
		log_info("nothing of the agent's is left on %s%s",
			 options->all_nodes ? "any Node" : "Node ",
			 options->all_nodes ? "" : cluster.node_writer.name.name);
	return code;
}

static enum exit_code run(const struct options *options)
{
	/* With --max-stale alone, a forgotten --stale would strip every Node. */
	return options->stale || options->max_stale ? prune_stale(options)
						    : prune_everything(options);
}

const struct command prune_command = { "prune", COMMAND_PRUNE, NULL,
				       "Remove all that the agent put on the Node", run };
