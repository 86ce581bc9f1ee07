/* The survey, for programs. docs/fleet.md lists the fields. */
#include "cli/status_survey.h"

static void set_number(json_object *object, const char *key, uint64_t number)
{
	json_set(object, key, must(json_object_new_int64((int64_t)number)));
}

static void set_tallies(json_object *object, const char *key, const struct tallies *tallies)
{
	json_object *counts = json_set_object(object, key);

	FOREACH(tally, *tallies)
		set_number(counts, tally->name, tally->count);
}

/* A Node whose text has other figures than its group's gives its own, under `text_key`. */
static void set_mentions(json_object *object, const char *key, const struct mentions *mentions,
			 const char *text_key)
{
	json_object *list = json_set_array(object, key);

	FOREACH(each, *mentions) {
		json_object *entry = json_append_object(list);
		AUTO_FREE char *since = each->has_since ? timestamp_format(each->since) : NULL;

		json_set_string(entry, "name", each->node);
		json_set_optional(entry, "since", since);
		json_set_optional(entry, text_key, each->wording);
	}
}

static void set_groups(json_object *object, const char *key, const struct groups *groups,
		       const char *subject_key, const char *text_key)
{
	json_object *list = json_set_array(object, key);

	FOREACH(group, *groups) {
		json_object *entry = json_append_object(list);

		json_set_string(entry, subject_key, group->subject);
		json_set_string(entry, text_key, group->text);
		set_mentions(entry, "nodes", &group->nodes, text_key);
	}
}

static void add_rule(json_object *list, const struct rule_survey *rule, bool named)
{
	json_object *entry = json_append_object(list);

	json_set_string(entry, "name", rule->name);
	set_number(entry, "ready", rule->nodes[STATE_READY]);
	set_number(entry, "notReady", rule->nodes[STATE_NOT_READY]);
	set_number(entry, "unknown", rule->nodes[STATE_UNKNOWN]);
	set_number(entry, "skipped", rule->nodes[STATE_SKIPPED]);
	set_number(entry, "dryRun", rule->dry_run);
	set_tallies(entry, "versions", &rule->versions);
	if (named)
		set_groups(entry, "causes", &rule->causes, "state", "cause");
}

void survey_print_json(const struct survey *survey)
{
	CLEANUP(json_putp) json_object *root = json_new_object();

	set_number(root, "nodes", survey->nodes);

	json_object *rules = json_set_array(root, "rules");

	FOREACH(rule, survey->rules)
		add_rule(rules, rule, survey->named->count);
	set_tallies(root, "ruleSets", &survey->rule_sets);
	set_tallies(root, "agentVersions", &survey->agent_versions);
	set_mentions(root, "missing", &survey->missing, NULL);
	set_mentions(root, "stale", &survey->stale, NULL);
	set_mentions(root, "noStatus", &survey->no_status, NULL);
	set_mentions(root, "partial", &survey->partial, NULL);
	set_groups(root, "broken", &survey->broken, "file", "error");
	set_groups(root, "losses", &survey->losses, "change", "loss");
	puts(json_text(root, true));
}
