#include "rules/nfd_chain.h"

#include <fnmatch.h>

#include "base/label.h"

/* A gap is what a skipped rule would have put into rule.matched: a glob, and that rule's name. */
static void note_gaps(struct strmap *gaps, const struct rule *rule)
{
	CLEANUP(strv_clear) struct strv globs = {};

	FOREACH(label, rule->labels)
		strv_add(&globs, label->key);
	FOREACH(var, rule->vars)
		strv_add(&globs, var->key);
	template_list_keys(text_or(rule->labels_template.source, ""), &globs);
	template_list_keys(text_or(rule->vars_template.source, ""), &globs);
	FOREACH(glob, globs)
		strmap_set(gaps, *glob, rule->name);
}

static bool may_read(const struct term *term, const char *glob)
{
	if (term->name)
		return fnmatch(glob, term->name, FNM_NOESCAPE) == 0;
	FOREACH(name, term->selectors)
		if (is_glob(glob) || expression_holds(name, glob) != TRUTH_NO)
			return true;
	return false;
}

static void skip_if_it_reads_a_gap(struct rule *rule, const struct strmap *gaps)
{
	CLEANUP(term_list_clear) struct term_list terms = {};

	rule_list_terms(rule, &terms);
	FOREACH(term, terms) {
		if (!text_equal((*term)->set, SET_MATCHED))
			continue;
		FOREACH(gap, *gaps)
			if (may_read(*term, gap->key))
				rule_mark_unsupported(
					rule,
					"it reads the output of rule \"%s\", which is skipped",
					gap->value);
	}
}

/* There is no rule.matched yet, so even a test that something is not in it fails. */
static void mark_as_first(struct checks *checks)
{
	FOREACH(check, *checks)
		FOREACH(term, check->terms)
			if (text_equal(term->set, SET_MATCHED))
				term->lack = LACK_FAILS;
}

static bool matches_any(const struct strv *globs, const char *key)
{
	const char *bare = text_starts_with(key, NFD_DOMAIN "/") ? strchr(key, '/') + 1 : key;

	FOREACH(glob, *globs)
		if (fnmatch(*glob, key, FNM_NOESCAPE) == 0 ||
		    fnmatch(*glob, bare, FNM_NOESCAPE) == 0)
			return true;
	return false;
}

/* So that no other rule removes a label that this one's template might have given. */
static void claim_shared_keys(struct rule *skipped, const struct ruleset *ruleset)
{
	CLEANUP(strv_clear) struct strv globs = {};

	template_list_keys(skipped->labels_template.source, &globs);
	FOREACH(other, ruleset->rules) {
		if (other->format != FORMAT_NFD || other->unsupported)
			continue;
		FOREACH(yield, other->yields)
			if (yield->output == OUTPUT_LABEL && matches_any(&globs, yield->key))
				rule_add_yield(skipped, OUTPUT_LABEL, yield->key, YIELD_COMPUTED,
					       NULL);
	}
}

void nfd_chain_rules(struct ruleset *ruleset)
{
	CLEANUP(strmap_clear) struct strmap gaps = {};
	bool any_has_run = false;

	FOREACH(rule, ruleset->rules) {
		if (rule->format != FORMAT_NFD || rule->mistake)
			continue;
		if (!any_has_run) {
			mark_as_first(&rule->checks.all);
			FOREACH(branch, rule->checks.branches)
				mark_as_first(branch);
		}
		any_has_run = true;
		skip_if_it_reads_a_gap(rule, &gaps);
		if (rule->unsupported)
			note_gaps(&gaps, rule);
	}

	FOREACH(rule, ruleset->rules)
		if (rule->unsupported && rule->labels_template.source)
			claim_shared_keys(rule, ruleset);
}
