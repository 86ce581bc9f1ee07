#include "cli/cluster.h"
#include "cli/look.h"
#include "cli/machine.h"
#include "probes/boot.h"

struct guard {
	struct cluster *cluster;
	struct observer *observer;
	const char *difference; /* why the Node seems to be another machine, or NULL */
};

static void on_read(void *data, json_object *node)
{
	struct guard *guard = data;

	guard->difference = machine_find_difference(node, guard->cluster->options->agent.host_root);
	if (guard->difference)
		guard->cluster->node_writer.read_only = true;
}

static void on_recall(void *data, const struct state *state, const struct strmap *latches)
{
	struct guard *guard = data;

	observer_recall(guard->observer, latches);
}

/* With an administrator's credential, nothing else would keep a laptop's drivers off a Node. */
static enum exit_code settle_unless_foreign(struct cluster *cluster, struct observer *observer)
{
	struct node_writer *node_writer = &cluster->node_writer;
	struct guard guard = { cluster, observer };

	node_writer->on_read = cluster->options->force ? NULL : on_read;
	node_writer->on_recall = on_recall;
	node_writer->data = &guard;

	enum sync_result result;
	enum exit_code code = cluster_settle(cluster, &result);

	node_writer->on_read = NULL;
	node_writer->on_recall = NULL;
	node_writer->data = NULL;
	if (!guard.difference)
		return code;
	log_line(cluster->options->dry_run ? LOG_WARNING : LOG_ERR,
		 "Node %s seems to be another machine: %s; run sync there, or add --force to give "
		 "it this machine's labels",
		 node_writer->name.name, guard.difference);
	return cluster->options->dry_run ? code : EXIT_USAGE;
}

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
	CLEANUP(look_clear) struct look look = {};
	AUTO_FREE char *boot_id = boot_id_read();
	CLEANUP(cluster_clear) struct cluster cluster = {};
	struct observer *observer = &look.observer;
	enum exit_code code = look_open(&look, options);

	if (code != EXIT_YES)
		return code;

	observer->damper.grace = HOUR; /* any at all: one look cannot see it run out */
	code = cluster_open(&cluster, options, &observer->damper);
	if (code == EXIT_YES)
		code = cluster_find_own_node(&cluster);
	if (code != EXIT_YES)
		return code;
	prober_name_node(&observer->prober, cluster.node_writer.name.name);
	observer_set_rules(observer, &look.catalogue->ruleset);
	observer_finish(observer);
	cluster.node_writer.settings.boot_id = boot_id;
	cluster.node_writer.settings.latches = &observer->prober.facts.latches;
	code = settle_unless_foreign(&cluster, observer);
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
