#include <errno.h>
#include <signal.h>

#include "cli/command.h"
#include "cli/results.h"
#include "daemon/observer.h"
#include "facts/recording.h"
#include "probes/diagnose.h"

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

static bool read_recording(const char *path, struct facts *facts)
{
	CLEANUP(problems_clear) struct problems problems = { .file = path };
	CLEANUP(buffer_clear) struct buffer text = {};
	int err = file_read(text_equal(path, "-") ? "/dev/stdin" : path, RECORDING_MAX_SIZE, &text);

	if (err == -EFBIG)
		problem_error(&problems, NULL, "larger than the limit of %zu MiB",
			      RECORDING_MAX_SIZE / MIB);
	else if (err)
		problem_error(&problems, NULL, "%s", strerror(-err));
	else
		recording_read(text.text, text.length, facts, &problems);
	FOREACH(error, problems.errors)
		log_error("%s", *error);
	return !problems.errors.count;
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

static void await_rules(struct event_base *loop, const struct observer *observer,
			const struct results *results, usec_t limit)
{
	bool stop = false;
	struct event *deadline = timer_new(loop, on_stop, &stop);
	/* As a container's first process, we would ignore a signal that has no handler. */
	struct event *term = listener_new(loop, SIGTERM, EV_SIGNAL, on_stop, &stop);

	timer_set_in(deadline, limit);
	if (!wait_is_over(results, &observer->damper))
		announce_wait(results, &observer->damper);
	while (!stop && !wait_is_over(results, &observer->damper))
		event_base_loop(loop, EVLOOP_ONCE);
	event_clear(&deadline);
	event_clear(&term);
}

static enum exit_code gather_facts(const struct options *options, struct event_base *loop,
				   struct observer *observer, const struct ruleset *ruleset,
				   const struct results *results)
{
	if (options->facts)
		return read_recording(options->facts, &observer->prober.facts) ? EXIT_YES
									       : EXIT_USAGE;

	int err = loop ? observer_listen(observer, loop, MINUTE, on_change, NULL) : 0;

	if (err) {
		log_error("cannot listen to the kernel's uevents: %s", strerror(-err));
		return EXIT_FAILED;
	}
	observer_set_rules(observer, ruleset);
	if (loop)
		await_rules(loop, observer, results, options->wait);
	prober_diagnose(&observer->prober);
	return EXIT_YES;
}

static enum exit_code judge(const struct results *results)
{
	size_t ready = count_in_state(results, &results->goal, STATE_READY);
	size_t unknown = count_in_state(results, &results->goal, STATE_UNKNOWN);

	if (results->named && ready + unknown < results->rules.count)
		return EXIT_NO;
	return unknown ? EXIT_FAILED : EXIT_YES;
}

static enum exit_code probe(const struct options *options, const struct ruleset *ruleset,
			    void (*print)(const struct results *results))
{
	CLEANUP(loop_freep) struct event_base *loop = options->wait ? loop_new() : NULL;
	CLEANUP(observer_clear) struct observer observer;
	CLEANUP(results_clear) struct results results = {};

	observer_init(&observer, options->agent.host_root);
	if (!choose_rules(&results, ruleset, &options->operands))
		return EXIT_USAGE;

	enum exit_code code = gather_facts(options, loop, &observer, ruleset, &results);

	if (code != EXIT_YES)
		return code;
	results_evaluate(&results, ruleset, &observer.prober.facts);
	print(&results);
	return judge(&results);
}

static enum exit_code run(const struct options *options)
{
	if (options->wait && (!options->operands.count || options->facts)) {
		log_error("--wait %s",
			  options->facts ? "cannot go with --facts" : "needs the names of rules");
		return EXIT_USAGE;
	}
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		if (!text_equal(formats[i].name, options->output))
			continue;

		CLEANUP(catalogue_freep)
		struct catalogue *catalogue = command_load_rules(&options->agent.rules);

		return catalogue ? probe(options, &catalogue->ruleset, formats[i].print)
				 : EXIT_USAGE;
	}
	log_error("--output: \"%s\" is not table, json or labels", options->output);
	return EXIT_USAGE;
}

const struct command probe_command = {
	"probe", COMMAND_PROBE, "[RULE...]",
	"Evaluate the rules here, with no cluster; name rules to see why", run
};
