#include "cli/status_survey.h"

#include "base/label.h"

/* An agent is shown as stale once it has missed this many beats. */
#define MISSED_BEATS 3

static void count_one(struct tallies *tallies, const char *name)
{
	struct tally *tally = VECTOR_FIND_OR_ADD(*tallies, name);

	tally->count++;
}

static struct mention *mention(struct mentions *mentions, const struct fleet_node *node)
{
	struct mention *added = VECTOR_PUSH(*mentions);

	added->node = xstrdup(node->name);
	return added;
}

static void mention_since(struct mention *mention, time_t since)
{
	mention->has_since = true;
	mention->since = since;
}

static struct mention *join_group(struct groups *groups, const char *subject, const char *text,
				  const struct fleet_node *node)
{
	AUTO_FREE char *shape = cause_without_figures(text);
	AUTO_FREE char *key = xasprintf("%s\n%s", subject, shape);
	struct group *group = VECTOR_FIND_OR_ADD(*groups, key);
	struct mention *added = mention(&group->nodes, node);

	if (!group->text) {
		group->subject = xstrdup(subject);
		group->text = xstrdup(text);
	}
	if (!text_equal(text, group->text))
		added->wording = xstrdup(text);
	return added;
}

/* Returns the Node's place among the causes, if it gets one. */
static struct mention *count_rule(struct survey *survey, const struct rule_status *status,
				  const struct fleet_node *node)
{
	bool named = strv_contains(survey->named, status->name);

	if (survey->named->count && !named)
		return NULL;

	struct rule_survey *rule = VECTOR_FIND_OR_ADD(survey->rules, status->name);

	rule->nodes[status->state]++;
	rule->dry_run += status->dry_run;
	if (status->version)
		count_one(&rule->versions, status->version);
	if (!named || status->state == STATE_READY || status->state == STATE_SKIPPED)
		return NULL;
	return join_group(&rule->causes, rule_state_names[status->state],
			  text_or(status->cause, "no cause was given"), node);
}

/* What a dead agent last said of a rule may be untrue by now. */
static void count_listed_rules(struct survey *survey, const struct status *status,
			       const struct fleet_node *node, bool stale)
{
	FOREACH(listed, status->rules) {
		struct rule_status rule = *listed;

		if (stale && rule.state != STATE_SKIPPED)
			rule = (struct rule_status){ .name = listed->name,
						     .state = STATE_UNKNOWN,
						     .since = node->heartbeat.last,
						     .cause = "the agent's heartbeat has stopped",
						     .dry_run = listed->dry_run };

		struct mention *failing = count_rule(survey, &rule, node);

		if (failing)
			mention_since(failing, rule.since);
	}
}

static bool has_ready_label(const struct fleet_node *node, const char *key)
{
	return text_equal(json_member_string(node->labels, key), LABEL_READY);
}

/* For the rules that a status does not list: a ready one still shows as driverlabel/NAME. */
static void count_labelled_rules(struct survey *survey, const struct status *status,
				 const struct fleet_node *node, bool stale)
{
	CLEANUP(strv_clear) struct strv keys = {};

	strv_split(&keys, node->owned, ",");
	FOREACH(key, keys) {
		if (!text_starts_with(*key, LABEL_PREFIX) || !has_ready_label(node, *key))
			continue;

		AUTO_FREE char *version_key = xasprintf("%s" SUFFIX_VERSION, *key);
		AUTO_FREE char *version = xstrdup(json_member_string(node->labels, version_key));
		struct rule_status rule = { .name = *key + strlen(LABEL_PREFIX),
					    .state = stale ? STATE_UNKNOWN : STATE_READY,
					    .cause = stale ? "the agent's heartbeat has stopped"
							   : NULL,
					    .version = stale ? NULL : version };

		if (!VECTOR_FIND(status->rules, rule.name))
			count_rule(survey, &rule, node);
	}
}

/* A named rule that may be among the failing ones that did not fit must not pass for ready. */
static void look_for_named_rules(struct survey *survey, const struct status *status,
				 const struct fleet_node *node)
{
	bool partial = status->omitted_ready || status->omitted_other || status->omitted_unlisted;

	FOREACH(name, *survey->named) {
		AUTO_FREE char *key = label_key_for(*name, "");
		bool listed = VECTOR_FIND(status->rules, *name);
		bool irrelevant = tags_have(&status->unlisted, *name);
		struct rule_status unseen = {
			.name = *name,
			.state = STATE_UNKNOWN,
			.cause = "the Node's status has no room for all the rules that are not "
				 "ready",
		};

		if (listed || irrelevant || partial)
			strmap_set(&survey->known, *name, NULL);
		if (status->omitted_other && !listed && !irrelevant && !has_ready_label(node, key))
			count_rule(survey, &unseen, node);
	}
}

static void note_problems(struct survey *survey, const struct status *status,
			  const struct fleet_node *node)
{
	FOREACH(broken, status->broken)
		join_group(&survey->broken, broken->file, broken->error, node);
	if (status->omitted_broken)
		join_group(&survey->broken, "further files", "the agent's log names them", node);
	FOREACH(loss, status->losses) {
		AUTO_FREE char *change = xasprintf("%s@%s", loss->rule, loss->digest);
		AUTO_FREE char *text = loss_describe(loss);

		join_group(&survey->losses, change, text, node);
	}
}

static bool is_stale(const struct heartbeat *heartbeat, time_t now)
{
	return heartbeat->kind == HEARTBEAT_EXPIRED ||
	       heartbeat_is_older(heartbeat, MISSED_BEATS * heartbeat->interval + 1, now);
}

void survey_add(void *data, const struct fleet_node *node, time_t now)
{
	struct survey *survey = data;
	CLEANUP(status_clear) struct status status;
	bool has_status = status_parse(node->status, &status);
	bool stale = is_stale(&node->heartbeat, now);
	bool partial = status.omitted_ready || status.omitted_other;

	survey->nodes++;
	if (stale)
		mention_since(mention(&survey->stale, node), node->heartbeat.last);
	else if (!has_status && (node->status || node->owned || node->heartbeat.last))
		mention(&survey->no_status, node);
	else if (!has_status)
		mention(&survey->missing, node);
	if (partial)
		mention(&survey->partial, node);
	if (has_status) {
		count_one(&survey->rule_sets, status.hash);
		count_one(&survey->agent_versions, status.agent);
	}

	count_listed_rules(survey, &status, node, stale);
	if (!has_status || partial)
		count_labelled_rules(survey, &status, node, stale);
	look_for_named_rules(survey, &status, node);
	note_problems(survey, &status, node);
}

static int compare_tallies(const void *a, const void *b)
{
	const struct tally *first = a, *second = b;

	if (first->count != second->count)
		return first->count > second->count ? -1 : 1;
	return strcmp(first->name, second->name);
}

static int compare_groups(const void *a, const void *b)
{
	const struct group *first = a, *second = b;

	if (first->nodes.count != second->nodes.count)
		return first->nodes.count > second->nodes.count ? -1 : 1;
	return strcmp(first->key, second->key);
}

void survey_finish(struct survey *survey)
{
	FOREACH(rule, survey->rules) {
		strmap_set(&survey->known, rule->name, NULL);
		VECTOR_SORT(rule->versions, compare_tallies);
		VECTOR_SORT(rule->causes, compare_groups);
	}
	FOREACH(name, *survey->named)
		(void)VECTOR_FIND_OR_ADD(survey->rules, *name);
	VECTOR_SORT(survey->rule_sets, compare_tallies);
	VECTOR_SORT(survey->agent_versions, compare_tallies);
	VECTOR_SORT(survey->broken, compare_groups);
	VECTOR_SORT(survey->losses, compare_groups);
}

static void counts_clear(struct tallies *tallies)
{
	FOREACH(tally, *tallies)
		free(tally->name);
	free(tallies->items);
}

static void mentions_clear(struct mentions *mentions)
{
	FOREACH(each, *mentions) {
		free(each->node);
		free(each->wording);
	}
	free(mentions->items);
}

static void groups_clear(struct groups *groups)
{
	FOREACH(group, *groups) {
		free(group->key);
		free(group->subject);
		free(group->text);
		mentions_clear(&group->nodes);
	}
	free(groups->items);
}

void survey_clear(struct survey *survey)
{
	FOREACH(rule, survey->rules) {
		free(rule->name);
		counts_clear(&rule->versions);
		groups_clear(&rule->causes);
	}
	free(survey->rules.items);
	counts_clear(&survey->rule_sets);
	counts_clear(&survey->agent_versions);
	mentions_clear(&survey->missing);
	mentions_clear(&survey->no_status);
	mentions_clear(&survey->stale);
	mentions_clear(&survey->partial);
	groups_clear(&survey->broken);
	groups_clear(&survey->losses);
	strmap_clear(&survey->known);
	*survey = (struct survey){};
}
