#include "cli/cluster.h"

enum exit_code cluster_open(struct cluster *cluster, const struct options *options,
			    const struct damper *damper)
{
	AUTO_FREE char *error = NULL;

	cluster->options = options;
	cluster->loop = loop_new();
	client_init(&cluster->client, cluster->loop, options->agent.kubeconfig,
		    options->agent.context);
	cluster->node_writer = (struct node_writer){ .settings = options->agent.goal,
						     .read_only = options->dry_run };
	node_writer_init(&cluster->node_writer, &cluster->client, damper);
	if (client_load_credentials(&cluster->client, &error) == 0)
		return EXIT_YES;
	log_error("%s", error);
	return EXIT_FAILED;
}

static enum exit_code print_changes(struct node_writer *node_writer)
{
	CLEANUP(goal_clear) struct goal goal = node_writer_goal(node_writer);
	CLEANUP(changes_clear)
	struct changes changes = changes_find(&goal);
	CLEANUP(patch_clear) struct patch patch = {};

	FOREACH(found, changes) {
		const struct change *change = patch_add(&patch, found, &goal);
		AUTO_FREE char *text = report_describe(&node_writer->report, change);

		print_line("%s: %s", text, change->cause);
	}
	return changes.count ? EXIT_NO : EXIT_YES;
}

enum exit_code cluster_settle(struct cluster *cluster, enum sync_result *result)
{
	*result = node_writer_finish(&cluster->node_writer, cluster->options->agent.timeout);
	if (*result == SYNC_DONE)
		return cluster->options->dry_run ? print_changes(&cluster->node_writer) : EXIT_YES;
	/* It was deleted after the list was read, and its labels went with it. */
	if (*result == SYNC_MISSING && cluster->options->all_nodes)
		return EXIT_YES;
	log_error("%s", cluster->node_writer.error);
	return EXIT_FAILED;
}

enum exit_code cluster_find_own_node(struct cluster *cluster)
{
	const struct daemon_settings *settings = &cluster->options->agent;
	AUTO_FREE char *error = NULL;
	struct node_name name;

	if (node_name_find(settings->node_name, settings->node_name_origin,
			   &cluster->client.credentials.identity, &name, &error) < 0) {
		log_error("%s", error);
		return EXIT_USAGE;
	}
	node_writer_set_node(&cluster->node_writer, name);
	return EXIT_YES;
}

void cluster_clear(struct cluster *cluster)
{
	if (!cluster->loop)
		return;
	node_writer_clear(&cluster->node_writer);
	client_clear(&cluster->client);
	loop_freep(&cluster->loop);
}
