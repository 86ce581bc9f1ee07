#include "base/label.h"
#include "facts/recording.h"
#include "rules/merge.h"
#include "rules/parse.h"
#include "tests/unit/unit.h"

void expect_text(char *text, const char *expected, const char *about)
{
	if (!text_equal(text, expected)) {
		/* cmocka would cut a long message short. */
		fprintf(stderr, "expected: %s\nfound:    %s\n", text_or(expected, "nothing"),
			text_or(text, "nothing"));
		fail_msg("%s", about);
	}
	free(text);
}

void expect_part(char *text, const char *part, const char *about)
{
	if (!strstr(text, part))
		fail_msg("%.300s\n  expected: ...%s...\n  found:    %s", about, part, text);
	free(text);
}

static struct ruleset load(const char *text, struct problems *problems)
{
	CLEANUP(ruleset_clear) struct ruleset file = {};
	struct ruleset ruleset = {};
	struct merger merger = {};

	rule_file_parse(text, strlen(text), &file, problems);
	merger_add(&merger, &file, problems);
	merger_finish(&merger, &(struct strmap){}, &ruleset, &problems->warnings);
	return ruleset;
}

struct ruleset rules_from(const char *text)
{
	CLEANUP(problems_clear) struct problems problems = { .file = "f" };
	struct ruleset ruleset = load(text, &problems);

	if (problems.errors.count)
		fail_msg("%s\n%s", text, problems.errors.items[0]);
	return ruleset;
}

char *problems_of(const char *text)
{
	CLEANUP(problems_clear) struct problems problems = { .file = "f" };
	struct ruleset ruleset = load(text, &problems);

	ruleset_clear(&ruleset);
	FOREACH(warning, problems.warnings)
		strv_take(&problems.errors, xasprintf("warning: %s", *warning));
	return strv_join(&problems.errors, "\n");
}

struct facts facts_from(const char *text)
{
	CLEANUP(problems_clear) struct problems problems = { .file = "facts" };
	AUTO_FREE char *whole =
		xasprintf("%s%s", strstr(text, "format") ? "" : "format: 1\n", text);
	struct facts facts = {};

	recording_read(whole, strlen(whole), &facts, &problems);
	if (problems.errors.count)
		fail_msg("%s\n%s", text, problems.errors.items[0]);
	return facts;
}

void facts_put_module(struct facts *facts, const char *name, const char *state, const char *version)
{
	struct module_fact *module = facts_add_module(facts, name);

	for (module->state = 0; !text_equal(module_state_names[module->state], state);)
		module->state++;
	text_assign(&module->version, xstrdup(version));
}

char *contents_of(const char *path)
{
	struct buffer contents = {};

	if (file_read(path, MIB, &contents) < 0)
		fail_msg("cannot read %s", path);
	return buffer_take(&contents);
}

char *labels_text(const struct strmap *labels)
{
	struct buffer text = {};

	FOREACH(label, *labels) {
		buffer_separate(&text, " ");
		buffer_printf(&text, "%s=%s", label->key, label->value);
	}
	return buffer_take(&text);
}

void bench_start(struct bench *bench, const char *rules, const char *facts)
{
	*bench = (struct bench){ .ruleset = rules_from(rules),
				 .damper = { GRACE, HOLD_DOWN, &bench->facts } };
	damper_set_rules(&bench->damper, &bench->ruleset);
	bench_step(bench, HOUR, facts);
}

void bench_step(struct bench *bench, usec_t delay, const char *facts)
{
	bench->now += delay;
	if (facts) {
		facts_clear(&bench->facts);
		bench->facts = facts_from(facts);
		damper_evaluate(&bench->damper, bench->now);
	}
	bench->wake = damper_advance(&bench->damper, bench->now);
}

void bench_clear(struct bench *bench)
{
	damper_clear(&bench->damper);
	ruleset_clear(&bench->ruleset);
	facts_clear(&bench->facts);
}

char *verdict_of(const char *rules, const char *facts)
{
	CLEANUP(bench_clear) struct bench bench;

	bench_start(&bench, rules, facts);

	size_t last = bench.ruleset.rules.count - 1;
	const struct verdict *verdict = &bench.damper.standings[last].verdict;
	AUTO_FREE char *detail = verdict->truth == TRUTH_YES ? labels_text(&verdict->labels)
							     : damper_explain(&bench.damper, last);

	return xasprintf("%s: %s", rule_state_names[rule_state_of(verdict->truth)], detail);
}

struct node *node_copy(const struct node *node)
{
	struct node *copy = xcalloc(sizeof(*copy));

	*copy = (struct node){ xstrdup(node->name), xstrdup(node->uid), node->version,
			       .owned = xstrdup(node->owned), .skip = xstrdup(node->skip) };
	strmap_merge(&copy->labels, &node->labels);
	condition_copy(&copy->condition, &node->condition);
	FOREACH(taint, node->taints)
		*VECTOR_PUSH(copy->taints) =
			(struct taint){ xstrdup(taint->key), xstrdup(taint->effect),
					xstrdup(taint->source) };
	return copy;
}

static void set_own_taint(struct node *node, const char *effect)
{
	for (size_t i = node->taints.count; i-- && !effect;) {
		struct taint *taint = &node->taints.items[i];

		if (!text_equal(taint->key, TAINT_KEY))
			continue;
		free(taint->key);
		free(taint->effect);
		free(taint->source);
		VECTOR_REMOVE(node->taints, i);
	}
	if (effect)
		*VECTOR_PUSH(node->taints) = (struct taint){ xstrdup(TAINT_KEY), xstrdup(effect) };
}

struct node *node_patched(const struct node *node, const struct patch *patch)
{
	struct node *after = node_copy(node);

	after->version++;
	if (patch_target(patch) <= TARGET_ANNOTATION)
		text_assign(&after->owned, xstrdup(patch->owned));
	FOREACH(change, patch->changes) {
		if (change->target == TARGET_CONDITION)
			condition_copy(&after->condition, &patch->condition);
		else if (change->target == TARGET_TAINT)
			set_own_taint(after, change->value);
		else if (change_is_removal(change))
			strmap_remove(&after->labels, change->key);
		else if (change->target == TARGET_LABEL)
			strmap_set(&after->labels, change->key, change->value);
	}
	return after;
}
