#include "cli/cluster.h"
#include "daemon/observer.h"

static bool report_unknown_rules(const struct node_writer *node_writer, const struct goal *goal)
{
	const struct ruleset *ruleset = node_writer->damper->ruleset;
	bool any = false;

	for (size_t i = 0; i < ruleset->rules.count; i++) {
		if (goal_rule_state(goal, i) != STATE_UNKNOWN)
			continue;

		AUTO_FREE char *cause = damper_explain(node_writer->damper, i);

		log_error("rule %s is unknown, so its labels stay as they are: %s",
			  ruleset->rules.items[i].name, cause);
		any = true;
	}
	return any;
}

static enum exit_code run(const struct options *options)
{
	CLEANUP(catalogue_freep)
	struct catalogue *catalogue = command_load_rules(&options->agent.rules);

	if (!catalogue)
		return EXIT_USAGE;

	CLEANUP(observer_clear) struct observer observer;
	CLEANUP(cluster_clear) struct cluster cluster = {};

	observer_init(&observer, options->agent.host_root);
	observer.damper.grace = HOUR; /* any at all: one look cannot see it run out */
	observer_set_rules(&observer, &catalogue->ruleset);

	enum exit_code code = cluster_open(&cluster, options, &observer.damper);

	if (code == EXIT_YES)
		code = cluster_settle_own_node(&cluster);
	if (code != EXIT_YES && code != EXIT_NO)
		return code;

	CLEANUP(goal_clear) struct goal goal = node_writer_goal(&cluster.node_writer);

	if (report_unknown_rules(&cluster.node_writer, &goal))
		return EXIT_FAILED;
	if (code == EXIT_YES)
		log_info("Node %s is in sync", cluster.node_writer.name.name);
	return code;
}

const struct command sync_command = { "sync", COMMAND_SYNC, NULL, "Make the Node match, once",
				      run };
