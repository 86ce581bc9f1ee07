#include "decide/imported.h"

#include "base/label.h"
#include "decide/clause.h"
#include "decide/matched_data.h"
#include "decide/render.h"

struct expansion {
	const struct rule *rule;
	const struct scope *scope;
	struct verdict *verdict;
	struct arena arena;
	struct rendering rendering;
	struct strmap labels, vars; /* by their keys as they are written */
	enum truth truth;
};

/* Takes the cause. */
static void give_nothing(struct expansion *expansion, enum truth truth, char *cause)
{
	if (expansion->truth != TRUTH_YES) {
		free(cause);
		return;
	}
	expansion->truth = truth;
	expansion->verdict->failure = cause;
}

static void read_lines(struct rendering *rendering, struct strmap *pairs)
{
	CLEANUP(strv_clear) struct strv lines = {};

	strv_split(&lines, rendering->output.text, "\n");
	FOREACH(line, lines) {
		char *value = strchr(*line, '=');

		if (!value) {
			render_fail(rendering, "the line \"%.80s\" has no =", *line);
			return;
		}
		*value++ = '\0';
		strmap_set(pairs, *line, value);
	}
}

static void expand(struct expansion *expansion, const struct template *template, const char *name,
		   const struct datum *data, struct strmap *pairs)
{
	struct rendering *rendering = &expansion->rendering;

	if (!template->root || expansion->truth != TRUTH_YES)
		return;

	render(rendering, template, data);
	read_lines(rendering, pairs);
	if (rendering->error)
		give_nothing(expansion, rendering->is_undecided ? TRUTH_UNKNOWN : TRUTH_NO,
			     xasprintf("its %s fails: %s", name, rendering->error));
}

static void expand_for(struct expansion *expansion, const struct checks *checks)
{
	const struct rule *rule = expansion->rule;
	enum truth holds = checks_hold(checks, expansion->scope);

	if (holds == TRUTH_NO)
		return;

	const struct datum *data =
		holds == TRUTH_YES ? matched_data(&expansion->arena, checks, expansion->scope)
				   : NULL;

	if (!data)
		give_nothing(expansion, TRUTH_UNKNOWN,
			     xstrdup("its template needs all that matches, and some of that could "
				     "not be read"));
	expand(expansion, &rule->labels_template, "labelsTemplate", data, &expansion->labels);
	expand(expansion, &rule->vars_template, "varsTemplate", data, &expansion->vars);
}

static void expand_templates(struct expansion *expansion)
{
	const struct clause *checks = &expansion->rule->checks;

	FOREACH(branch, checks->branches)
		expand_for(expansion, branch);
	if (checks->all.count)
		expand_for(expansion, &checks->all);
}

static const struct term *find_reference(const struct rule *rule, const char *reference)
{
	FOREACH(term, rule->references)
		if (text_equal(term->spelling, reference))
			return term;
	return NULL;
}

/* The value that "@domain.feature.element" stands for, or NULL. The caller frees it. */
static char *look_up(struct expansion *expansion, const char *reference)
{
	static const struct expression value = { VALUE };
	const struct term *term = find_reference(expansion->rule, reference);
	const struct strmap *own_vars = &expansion->verdict->vars;
	struct instance absent;
	struct reading stand_in;

	if (!term)
		return NULL;
	if (text_equal(term->set, SET_MATCHED) && strmap_has(own_vars, term->name))
		return xstrdup(strmap_get(own_vars, term->name));

	const struct instance *instance = scope_named(expansion->scope, term, &absent);
	const struct reading *reading =
		scope_read(expansion->scope, term, instance, &value, &stand_in);

	if (reading->doubt.cause)
		give_nothing(
			expansion, TRUTH_UNKNOWN,
			xasprintf("%s could not be read: %s", reference, reading->doubt.cause));
	if (reading_value(reading) && text_equal(term->set, SET_KERNEL_VERSION))
		return label_value_from(reading_value(reading));
	return xstrdup(reading_value(reading));
}

/* One that is not valid drops only itself. */
static void set_output(struct expansion *expansion, enum output_kind kind, const char *key,
		       const char *text, bool is_reference)
{
	struct verdict *verdict = expansion->verdict;
	AUTO_FREE char *value = is_reference ? look_up(expansion, text) : xstrdup(text);

	if (!value)
		strv_take(&verdict->notes, xasprintf("no %s, since %s has no value", key, text));
	else if (output_is_valid(kind, key, value))
		outputs_set(&verdict->outputs, kind, key, value);
	else
		strv_take(&verdict->notes, xasprintf("%.300s=%.100s is no valid %s", key, value,
						     output_types[kind]->name));
}

static void set_labels(struct expansion *expansion)
{
	FOREACH(label, expansion->labels) {
		AUTO_FREE char *key = label_key_in_nfd_domain(label->key);
		bool is_bare = !text_equal(key, label->key);

		if (!is_bare || !strmap_has(&expansion->labels, key))
			set_output(expansion, OUTPUT_LABEL, key, label->value,
				   *label->value == '@');
	}
}

enum truth imported_evaluate(const struct rule *rule, const struct scope *scope,
			     struct verdict *verdict)
{
	struct expansion expansion = { rule, scope, verdict, .truth = TRUTH_YES };

	expansion.rendering.arena = &expansion.arena;
	if (rule_has_template(rule))
		expand_templates(&expansion);
	strmap_merge(&expansion.labels, &rule->labels);
	strmap_merge(&expansion.vars, &rule->vars);
	strmap_merge(&verdict->vars, &expansion.labels);
	strmap_merge(&verdict->vars, &expansion.vars);

	set_labels(&expansion);
	FOREACH(yield, rule->yields)
		if (yield->output != OUTPUT_LABEL)
			set_output(&expansion, yield->output, yield->key, yield->text,
				   yield->kind == YIELD_COMPUTED);

	rendering_clear(&expansion.rendering);
	arena_clear(&expansion.arena);
	strmap_clear(&expansion.labels);
	strmap_clear(&expansion.vars);
	return expansion.truth;
}
