/* The survey, for people. Every line goes through print_line(), since Nodes wrote the text. */
#include <inttypes.h>

#include "cli/status_survey.h"

/* The summary stays short on a large fleet. JSON has no such limit. */
#define MAX_NAMES 8
#define MAX_GROUPS 10
#define MAX_NAME_WIDTH 60 /* a longer name pushes only its own row out of line */

static int widen(int width, const char *name)
{
	return MAX(width, (int)strnlen(name, MAX_NAME_WIDTH));
}

static char *describe_tallies(const struct tallies *tallies)
{
	struct buffer out = {};

	FOREACH(tally, *tallies) {
		buffer_separate(&out, ", ");
		buffer_printf(&out, "%s (%" PRIu64 ")", tally->name, tally->count);
	}
	return buffer_take(&out);
}

static char *describe_names(const struct mentions *mentions)
{
	struct buffer out = {};

	for (size_t i = 0; i < MIN(mentions->count, MAX_NAMES); i++) {
		buffer_separate(&out, ", ");
		buffer_printf(&out, "%s", mentions->items[i].node);
	}
	if (mentions->count > MAX_NAMES)
		buffer_printf(&out, " and %zu more", mentions->count - MAX_NAMES);
	return buffer_take(&out);
}

static char *title_of(const struct rule_survey *rule)
{
	return xasprintf("%s%s", rule->name, rule->dry_run ? " (dry run)" : "");
}

static void print_rules(const struct survey *survey)
{
	int width = widen(0, "RULE");

	FOREACH(rule, survey->rules) {
		AUTO_FREE char *title = title_of(rule);

		width = widen(width, title);
	}
	print_line("%-*s  READY  NOT-READY  UNKNOWN  SKIPPED  VERSIONS", width, "RULE");
	FOREACH(rule, survey->rules) {
		AUTO_FREE char *title = title_of(rule);
		AUTO_FREE char *versions = describe_tallies(&rule->versions);

		print_line("%-*s  %-5zu  %-9zu  %-7zu  %-7zu  %s", width, title,
			   rule->nodes[STATE_READY], rule->nodes[STATE_NOT_READY],
			   rule->nodes[STATE_UNKNOWN], rule->nodes[STATE_SKIPPED],
			   *versions ? versions : "-");
	}
}

static void print_cause(const struct rule_survey *rule, const struct group *cause)
{
	int width = 0;

	FOREACH(each, cause->nodes)
		width = widen(width, each->node);
	putchar('\n');
	print_line("%s is %s on %zu %s: %s", rule->name, cause->subject, cause->nodes.count,
		   nodes_noun(cause->nodes.count), cause->text);
	FOREACH(each, cause->nodes) {
		CLEANUP(buffer_clear) struct buffer line = {};
		AUTO_FREE char *since = timestamp_format(each->since);

		buffer_printf(&line, "  %s", each->node);
		if (each->has_since)
			buffer_printf(&line, "%*s  since %s", width - widen(0, each->node), "",
				      since);
		if (each->wording)
			buffer_printf(&line, "  %s", each->wording);
		print_line("%s", line.text);
	}
}

static void print_tallies(const char *title, const struct tallies *tallies)
{
	AUTO_FREE char *text = describe_tallies(tallies);

	if (tallies->count)
		print_line("%s: %s", title, text);
}

static void print_mentions(const char *title, const struct mentions *mentions)
{
	AUTO_FREE char *names = describe_names(mentions);

	if (mentions->count)
		print_line("%s (%zu): %s", title, mentions->count, names);
}

static void print_groups(const char *title, const struct groups *groups)
{
	for (size_t i = 0; i < MIN(groups->count, MAX_GROUPS); i++) {
		const struct group *group = &groups->items[i];
		AUTO_FREE char *names = describe_names(&group->nodes);

		putchar('\n');
		print_line("%s %s on %zu %s: %s", title, group->subject, group->nodes.count,
			   nodes_noun(group->nodes.count), names);
		print_line("  %s", group->text);
	}
	if (groups->count > MAX_GROUPS)
		print_line("... and %zu more, which -o json lists", groups->count - MAX_GROUPS);
}

void survey_print_table(const struct survey *survey)
{
	print_rules(survey);
	FOREACH(rule, survey->rules)
		FOREACH(cause, rule->causes)
			print_cause(rule, cause);

	putchar('\n');
	print_line("Nodes: %zu", survey->nodes);
	if (!survey->named->count) {
		print_tallies("Sets of rules", &survey->rule_sets);
		print_tallies("Agent versions", &survey->agent_versions);
	}
	print_mentions("Agent missing", &survey->missing);
	print_mentions("Agent stale", &survey->stale);
	print_mentions("No status, so only labels are counted", &survey->no_status);
	print_mentions("More rules than the status has room for", &survey->partial);
	print_groups("Broken rule file", &survey->broken);
	print_groups("Rollout stopped by", &survey->losses);
}
