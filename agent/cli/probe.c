#include <errno.h>
#include <signal.h>

#include "cli/look.h"
#include "cli/results.h"

static const struct {
	const char *name;
	void (*print)(const struct results *results);
} formats[] = {
	{ "table", results_print_table },
	{ "json", results_print_json },
	{ "labels", results_print_labels },
};

static bool choose_rules(struct results *results, const struct ruleset *ruleset,
			 const struct strv *names)
{
	VECTOR(const char *) known = {};
	bool valid = true;

	FOREACH(rule, ruleset->rules) {
		*VECTOR_PUSH(known) = rule->name;
		if (!names->count || strv_contains(names, rule->name))
			*VECTOR_PUSH(results->rules) = (size_t)(rule - ruleset->rules.items);
	}
	*VECTOR_PUSH(known) = NULL;
	FOREACH(name, *names) {
		if (ruleset_find(ruleset, *name))
			continue;

		const char *nearest = text_nearest(*name, known.items);

		log_error("there is no rule \"%s\"%s%s", *name, nearest ? "; the nearest is " : "",
			  text_or(nearest, ""));
		valid = false;
	}
	free(known.items);
	results->named = names->count;
	return valid;
}

static enum exit_code read_recording(const char *path, struct facts *facts)
{
	CLEANUP(strv_clear) struct strv errors = {};

	command_read_recording(path, facts, &errors);
	FOREACH(error, errors)
		log_error("%s", *error);
	return errors.count ? EXIT_USAGE : EXIT_YES;
}

static size_t count_in_state(const struct results *results, const struct goal *goal,
			     enum rule_state state)
{
	size_t count = 0;

	FOREACH(rule, results->rules)
		count += goal_rule_state(goal, *rule) == state;
	return count;
}

/* A skipped rule never becomes ready, so there is nothing to wait for. */
static bool wait_is_over(const struct results *results, const struct damper *damper)
{
	CLEANUP(goal_clear) struct goal goal = goal_build(damper, NULL, NULL);

	return count_in_state(results, &goal, STATE_SKIPPED) ||
	       count_in_state(results, &goal, STATE_READY) == results->rules.count;
}

/* An init container's log would otherwise stay empty for as long as it waits. */
static void announce_wait(const struct results *results, const struct damper *damper)
{
	FOREACH(rule, results->rules) {
		if (damper->standings[*rule].verdict.truth == TRUTH_YES)
			continue;

		AUTO_FREE char *cause = damper_explain(damper, *rule);

		log_info("waiting for rule %s: %s", damper->ruleset->rules.items[*rule].name,
			 cause);
	}
}

static void on_change(void *data)
{
}

static void on_stop(int fd, short what, void *data)
{
	*(bool *)data = true;
}

static void await_rules(struct look *look, const struct results *results, usec_t limit)
{
	const struct observer *observer = &look->observer;
	bool stop = false;
	struct event *deadline = timer_new(look->loop, on_stop, &stop);
	/* As a container's first process, we would ignore a signal that has no handler. */
	struct event *term = listener_new(look->loop, SIGTERM, EV_SIGNAL, on_stop, &stop);

	timer_set_in(deadline, limit);
	observer_finish(&look->observer);
	if (!wait_is_over(results, &observer->damper))
		announce_wait(results, &observer->damper);
	while (!stop && !wait_is_over(results, &observer->damper))
		event_base_loop(look->loop, EVLOOP_ONCE);
	event_clear(&deadline);
	event_clear(&term);
}

static enum exit_code read_machine(struct look *look, const struct results *results, usec_t wait)
{
	struct observer *observer = &look->observer;
	int err = wait ? observer_listen(observer, MINUTE, on_change, NULL) : 0;

	if (err) {
		log_error("cannot listen to the kernel's uevents: %s", strerror(-err));
		return EXIT_FAILED;
	}

	observer->prober.diagnoses = true;
	observer_set_rules(observer, &look->catalogue->ruleset);
	if (wait) {
		await_rules(look, results, wait);
		/* It has let go of whatever could not change a verdict, but may explain one. */
		observer_stop_listening(observer);
		prober_scan(&observer->prober, false);
	}
	workers_finish(look->workers);
	return EXIT_YES;
}

/* An old recording lacks what newer built-in rules ask about, and nobody asked for those. */
static bool is_excused(const struct results *results, size_t rule)
{
	if (results->named || !results->damper.ruleset->rules.items[rule].builtin)
		return false;

	AUTO_FREE char *cause = results_cause(results, rule);

	return strstr(cause, NOT_RECORDED);
}

static enum exit_code judge(const struct results *results)
{
	enum exit_code code = EXIT_YES;

	FOREACH(rule, results->rules) {
		enum rule_state state = goal_rule_state(&results->goal, *rule);

		if (state == STATE_UNKNOWN && !is_excused(results, *rule))
			code = EXIT_FAILED;
		if (results->named && (state == STATE_NOT_READY || state == STATE_SKIPPED))
			return EXIT_NO;
	}
	return code;
}

static enum exit_code probe(const struct options *options,
			    void (*print)(const struct results *results))
{
	CLEANUP(look_clear) struct look look = {};
	CLEANUP(facts_clear) struct facts recorded = {};
	CLEANUP(results_clear) struct results results = {};
	enum exit_code of_rules = look_open(&look, options);

	if (of_rules == EXIT_FAILED ||
	    (of_rules == EXIT_USAGE && !look.catalogue->ruleset.rules.count))
		return of_rules;
	if (!choose_rules(&results, &look.catalogue->ruleset, &options->operands))
		return EXIT_USAGE;

	/* With a broken file the exit status is settled, so there is nothing to wait for. */
	usec_t wait = of_rules == EXIT_YES ? options->wait : 0;
	enum exit_code of_facts = options->facts ? read_recording(options->facts, &recorded)
						 : read_machine(&look, &results, wait);

	if (of_facts != EXIT_YES)
		return of_facts;

	results_evaluate(&results, &look.catalogue->ruleset,
			 options->facts ? &recorded : &look.observer.prober.facts);
	print(&results);
	return of_rules == EXIT_YES ? judge(&results) : of_rules;
}

static enum exit_code run(const struct options *options)
{
	if (options->wait && (!options->operands.count || options->facts)) {
		log_error("--wait %s",
			  options->facts ? "cannot go with --facts" : "needs the names of rules");
		return EXIT_USAGE;
	}
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		if (text_equal(formats[i].name, options->output))
			return probe(options, formats[i].print);
	log_error("--output: \"%s\" is not table, json or labels", options->output);
	return EXIT_USAGE;
}

const struct command probe_command = {
	"probe", COMMAND_PROBE, "[RULE...]",
	"Evaluate the rules here, with no cluster; name rules to see why", run
};
