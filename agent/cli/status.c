#include "base/label.h"
#include "cli/status_survey.h"

static bool has_valid_flags(const struct options *options)
{
	AUTO_FREE char *name = text_lower(xstrdup(text_or(options->agent.node_name, "")));

	if (!text_equal(options->output, "table") && !text_equal(options->output, "json")) {
		log_error("--output is table or json, not \"%s\"", options->output);
		return false;
	}
	if (options_name_one_node(options) && !dns_name_is_valid(name)) {
		log_error("\"%s\", from --node-name, is not a valid Node name", name);
		return false;
	}
	return true;
}

/* A misspelt name must not pass for a rule that is ready wherever it matters. */
static bool names_are_known(const struct survey *survey)
{
	FOREACH(name, *survey->named) {
		if (strmap_has(&survey->known, *name))
			continue;
		log_error("no agent on the %zu %s reports a rule called \"%s\"", survey->nodes,
			  nodes_noun(survey->nodes), *name);
		return false;
	}
	return true;
}

static bool named_rules_are_ready(const struct survey *survey)
{
	FOREACH(rule, survey->rules)
		if (rule->causes.count)
			return false;
	return true;
}

static enum exit_code run(const struct options *options)
{
	CLEANUP(cluster_clear) struct cluster cluster = {};
	CLEANUP(strv_clear) struct strv named = {};
	CLEANUP(survey_clear) struct survey survey = { .named = &named };

	if (!has_valid_flags(options))
		return EXIT_USAGE;
	FOREACH(name, options->operands)
		strv_add_unique(&named, *name);
	if (cluster_open(&cluster, options, NULL) != EXIT_YES ||
	    !fleet_visit(&cluster, survey_add, &survey))
		return EXIT_FAILED;
	if (!survey.nodes && options_name_one_node(options) && !options->selector) {
		log_error("Node %s does not exist", options->agent.node_name);
		return EXIT_FAILED;
	}

	survey_finish(&survey);
	if (text_equal(options->output, "json"))
		survey_print_json(&survey);
	else
		survey_print_table(&survey);
	if (!names_are_known(&survey))
		return EXIT_USAGE;
	return named_rules_are_ready(&survey) ? EXIT_YES : EXIT_NO;
}

const struct command status_command = { "status", COMMAND_STATUS, "[RULE...]",
					"Show the rules and agents of every Node", run };
