#include "decide/explain.h"

#include "decide/wording.h"

static char *describe_age(long long milliseconds)
{
	long long seconds = llabs(milliseconds) / 1000;
	const char *direction = milliseconds < 0 ? "from now" : "ago";

	if (seconds < 120)
		return xasprintf("%lld s %s", seconds, direction);
	if (seconds < 120LL * 60)
		return xasprintf("%lld min %s", seconds / 60, direction);
	return xasprintf("%lld h %s", seconds / 3600, direction);
}

static void explain_path(struct explanation *out, const struct check *check,
			 const struct scope *scope)
{
	const struct term *term = check->terms.items;
	struct instance absent;
	const struct specimen specimen = { scope, term, scope_named(scope, term, &absent) };
	const char *match = instance_property(specimen.instance, VALUE);
	const char *age = instance_get(specimen.instance, PLACE_FINDING, PATH_AGE);
	AUTO_FREE char *when = age ? describe_age(strtoll(age, NULL, 10)) : NULL;

	buffer_printf(&out->found, "%s",
		      text_or(match, out->truth == TRUTH_UNKNOWN ? "unknown" : "absent"));
	if (when && term->tests.count > 1)
		buffer_printf(&out->found, ", modified %s", when);

	if (out->truth == TRUTH_UNKNOWN)
		buffer_printf(&out->cause, "%s could not be read: %s", check->subject,
			      doubt_about(&specimen, first_test_with(&specimen, TRUTH_UNKNOWN)));
	else if (!match)
		buffer_printf(&out->cause, "%s does not exist", check->subject);
	else if (out->truth == TRUTH_NO)
		buffer_printf(&out->cause, "%s was last modified %s; expected: %s", match,
			      text_or(when, "at no known time"), check->expected.text);
}

static void explain_needs(struct explanation *out, const struct check *check,
			  const struct scope *scope)
{
	struct instance absent;
	const struct instance *rule = scope_named(scope, check->terms.items, &absent);
	const char *state = out->truth == TRUTH_NO ? "not ready" : "unknown";
	const char *cause =
		text_or(rule->doubt.cause, instance_get(rule, PLACE_FINDING, RULE_CAUSE));

	buffer_printf(&out->found, "%s", out->truth == TRUTH_YES ? "ready" : state);
	if (out->truth != TRUTH_YES)
		buffer_printf(&out->cause, "it needs rule %s, which is %s: %s", check->subject,
			      state, cause);
}

/* Of a term that is about one named value, or about whether one with some name exists. */
static void describe_value(struct buffer *out, const struct term *term, const struct scope *scope,
			   const char *title)
{
	static const struct expression value = { VALUE };
	struct instance absent;
	struct reading stand_in;
	const struct instance *instance = scope_named(scope, term, &absent);

	if (!text_equal(term->set, SET_MODULES) || instance->doubt.cause) {
		describe_reading(out, title, scope_read(scope, term, instance, &value, &stand_in));
		return;
	}
	buffer_separate(out, ", ");
	buffer_printf(out, "%s=%s", title,
		      text_or(instance_property(instance, MODULE_STATE), MODULE_ABSENT));
}

/* Why a term that is about any instance is unknown. */
static const char *first_doubt(const struct term *term, const struct scope *scope)
{
	CLEANUP(instances_forget) struct instances candidates = {};
	const char *cause = scope_listing_doubt(scope, term).cause;

	scope_candidates(scope, term, &candidates);
	FOREACH(instance, candidates) {
		const struct specimen specimen = { scope, term, *instance };
		const struct expression *test = first_test_with(&specimen, TRUTH_UNKNOWN);

		if (!cause)
			cause = (*instance)->doubt.cause;
		if (!cause && test && !test->of_name)
			cause = doubt_about(&specimen, test);
	}
	return text_or(cause, "a regular expression took too many steps");
}

static void describe_term(struct buffer *out, const struct term *term, const struct scope *scope)
{
	CLEANUP(match_clear) struct match match = term_match(term, scope);

	if (term->name) {
		bool is_release =
			text_equal(term->set, SET_KERNEL_VERSION) && text_equal(term->name, "full");

		describe_value(out, term, scope, is_release ? "version" : term->name);
		return;
	}
	buffer_separate(out, ", ");
	if (match.truth == TRUTH_UNKNOWN)
		buffer_printf(out, "unknown (%s)", first_doubt(term, scope));
	else
		buffer_printf(out, "%zu matching", match.matched.count);
}

static void explain_feature(struct explanation *out, const struct check *check,
			    const struct scope *scope)
{
	FOREACH(term, check->terms)
		describe_term(&out->found, term, scope);
	if (!out->found.length)
		buffer_printf(&out->found, "anything");
	if (out->truth != TRUTH_YES)
		buffer_printf(&out->cause, "%s needs %s; found %s", check->subject,
			      check->expected.text, out->found.text);
}

static void describe_kernel_term(struct buffer *out, const struct term *term,
				 const struct scope *scope, const struct match *match)
{
	if (term->name || match->truth == TRUTH_UNKNOWN) {
		describe_term(out, term, scope);
		return;
	}
	buffer_separate(out, ", ");
	if (match->matched.count)
		buffer_printf(out, "%s", match->matched.items[0]->name);
	else
		buffer_printf(out, "no %s", term->tests.items->values.items[0]);
}

static void explain_kernel(struct explanation *out, const struct check *check,
			   const struct scope *scope)
{
	FOREACH(term, check->terms) {
		CLEANUP(match_clear) struct match match = term_match(term, scope);
		CLEANUP(buffer_clear) struct buffer found = {};
		AUTO_FREE char *expected = strv_join(&term->tests.items->values, " or ");

		describe_kernel_term(&found, term, scope, &match);
		buffer_separate(&out->found, ", ");
		buffer_printf(&out->found, "%s", found.text);
		if (match.truth == TRUTH_YES || match.truth != out->truth || out->cause.length)
			continue;
		if (term->name)
			buffer_printf(&out->cause, "the kernel has %s; expected %s", found.text,
				      expected);
		else if (match.truth == TRUTH_NO)
			buffer_printf(&out->cause, "the kernel was not booted with %s", expected);
		else
			buffer_printf(&out->cause, "the kernel's command line is %s", found.text);
	}
}

struct explanation check_explain(const struct check *check, const struct scope *scope)
{
	static const struct {
		const char *name;
		void (*explain)(struct explanation *out, const struct check *check,
				const struct scope *scope);
	} kinds[] = {
		[CHECK_MODULE] = { "module", explain_module },
		[CHECK_DEVICE] = { "device", explain_devices },
		[CHECK_PATH] = { "path", explain_path },
		[CHECK_KERNEL] = { "kernel", explain_kernel },
		[CHECK_NEEDS] = { "rule", explain_needs },
		[CHECK_FEATURE] = { "feature", explain_feature },
	};
	struct explanation out = { check_holds(check, scope), kinds[check->kind].name };

	kinds[check->kind].explain(&out, check, scope);
	return out;
}

void explanation_clear(struct explanation *explanation)
{
	buffer_clear(&explanation->found);
	buffer_clear(&explanation->cause);
}

/* Adds the cause of the first check that gives the list this truth. */
static void blame_checks(struct buffer *out, const struct checks *checks, enum truth truth,
			 const struct scope *scope)
{
	if (checks_hold(checks, scope) != truth)
		return;
	FOREACH(check, *checks) {
		if (check_holds(check, scope) != truth)
			continue;

		CLEANUP(explanation_clear)
		struct explanation explanation = check_explain(check, scope);

		/* One device may be what stands in the way of several branches. */
		if (out->length && strstr(out->text, explanation.cause.text))
			return;
		buffer_separate(out, "; ");
		buffer_printf(out, "%s", explanation.cause.text);
		return;
	}
}

/* If only the branches are at fault, it gives the cause of each, or else of just the first. */
static char *blame_clause(const struct clause *clause, enum truth truth, const struct scope *scope,
			  bool is_brief)
{
	struct buffer out = {};

	blame_checks(&out, &clause->all, truth, scope);
	if (out.length)
		return buffer_take(&out);
	FOREACH(branch, clause->branches)
		if (!is_brief || !out.length)
			blame_checks(&out, branch, truth, scope);
	return buffer_take(&out);
}

char *rule_explain(const struct rule *rule, const struct verdict *verdict,
		   const struct scope *scope)
{
	if (rule_obstacle(rule) || verdict->failure)
		return xstrdup(text_or(rule_obstacle(rule), verdict->failure));

	bool blames_when = rule->has_when && verdict->applies == verdict->truth;
	const struct clause *clause = blames_when ? &rule->when : &rule->checks;
	AUTO_FREE char *cause = blame_clause(clause, verdict->truth, scope, blames_when);

	if (!*cause)
		return xstrdup("its facts are being read");
	if (!blames_when)
		return TAKE(cause);
	return xasprintf("%s: %s",
			 verdict->applies == TRUTH_NO ? "it does not concern this machine"
						      : "it may not concern this machine",
			 cause);
}
