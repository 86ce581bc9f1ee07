#include "decide/verdict.h"

#include "base/label.h"

struct outcome check_evaluate(const struct check *check, const struct scope *scope)
{
	switch (check->kind) {
	case CHECK_MODULE:
		return module_check_evaluate(&check->module, scope->facts);
	case CHECK_DEVICE:
		return device_check_evaluate(&check->device, scope->facts);
	case CHECK_PATH:
		return path_check_evaluate(check->path, scope->facts);
	default:
		return feature_check_evaluate(&check->feature, scope);
	}
}

/* Once a part is false for a reason that sends events, polling the others is pointless. */
static bool is_firmly_false(struct outcome outcome)
{
	return outcome.truth == TRUTH_NO && !outcome.polled;
}

static struct outcome both(struct outcome a, struct outcome b)
{
	if (is_firmly_false(a) || is_firmly_false(b))
		return (struct outcome){ .truth = TRUTH_NO };
	return (struct outcome){ .truth = truth_and(a.truth, b.truth),
				 .polled = a.polled | b.polled };
}

struct outcome branch_evaluate(const struct rule *rule, unsigned branch, const struct scope *scope)
{
	struct outcome all = { .truth = TRUTH_YES };

	FOREACH(check, rule->checks)
		if (check->branch == branch && !is_firmly_false(all))
			all = both(all, check_evaluate(check, scope));
	return all;
}

/*
 * Also tells the first branch that holds, which lends the rule its version and count. There is
 * none if an earlier branch is unknown.
 */
static struct outcome any_branch(const struct rule *rule, const struct scope *scope,
				 unsigned *chosen)
{
	struct outcome any = { .truth = truth_of(!rule->branches) };

	for (unsigned branch = 1; branch <= rule->branches; branch++) {
		struct outcome outcome = branch_evaluate(rule, branch, scope);

		if (outcome.truth == TRUTH_YES && any.truth == TRUTH_NO)
			*chosen = branch;
		any.truth = truth_or(any.truth, outcome.truth);
		any.polled |= outcome.polled;
		if (outcome.truth == TRUTH_YES && !outcome.polled)
			break;
	}
	return any;
}

static const struct check *first_check(const struct rule *rule, enum check_kind kind,
				       unsigned branch)
{
	FOREACH(check, rule->checks) {
		/* A module that must be absent has no version to lend. */
		if (check->kind == CHECK_MODULE && !check->module.loaded)
			continue;
		if (check->kind == kind && (!check->branch || check->branch == branch))
			return check;
	}
	return NULL;
}

static void set_own_label(struct strmap *labels, const struct rule *rule, const char *suffix,
			  const char *raw)
{
	AUTO_FREE char *key = label_key_for(rule->name, suffix);
	AUTO_FREE char *value = label_value_from(raw);

	if (*value)
		strmap_set(labels, key, value);
}

static void add_own_labels(struct strmap *labels, const struct rule *rule, unsigned branch,
			   const struct scope *scope)
{
	const struct check *module = first_check(rule, CHECK_MODULE, branch);
	const struct check *device = first_check(rule, CHECK_DEVICE, branch);

	set_own_label(labels, rule, "", LABEL_READY);
	if (module)
		set_own_label(
			labels, rule, SUFFIX_VERSION,
			text_or(facts_module(scope->facts, module->module.name)->version, ""));
	if (device) {
		AUTO_FREE char *count = xasprintf("%zu", check_evaluate(device, scope).count);

		set_own_label(labels, rule, SUFFIX_COUNT, count);
	}
}

/* False if a value refers to a fact that could not be read. */
static bool add_named_labels(struct strmap *labels, const struct rule *rule,
			     const struct scope *scope)
{
	FOREACH(label, rule->labels) {
		const char *element;
		const struct feature *feature = feature_of_reference(label->value, &element);
		struct reading reading = feature ? feature_read(feature, element, scope)
						 : (struct reading){ .value = label->value };

		if (reading.error)
			return false;
		if (reading.value) {
			AUTO_FREE char *value = label_value_from(reading.value);

			strmap_set(labels, label->key, value);
		}
	}
	return true;
}

struct verdict rule_evaluate(const struct rule *rule, const struct scope *scope)
{
	unsigned branch = 0;

	if (rule->unsupported)
		return (struct verdict){ .truth = TRUTH_NO };

	struct outcome outcome = branch_evaluate(rule, 0, scope);

	if (!is_firmly_false(outcome))
		outcome = both(outcome, any_branch(rule, scope, &branch));

	struct verdict verdict = { .truth = outcome.truth,
				   .applies = TRUTH_YES,
				   .polled = outcome.polled };

	if (verdict.truth != TRUTH_YES)
		return verdict;
	if (!add_named_labels(&verdict.labels, rule, scope)) {
		strmap_clear(&verdict.labels);
		verdict.truth = TRUTH_UNKNOWN;
	} else if (!rule->object) {
		add_own_labels(&verdict.labels, rule, branch, scope);
		verdict.in_doubt = rule->branches && !branch;
	}
	return verdict;
}

struct scope scope_begin(const struct facts *facts)
{
	struct scope scope = { .facts = facts };

	strmap_set(&scope.matched.values, "*", NULL);
	return scope;
}

void scope_pass(struct scope *scope, const struct rule *rule, enum truth truth)
{
	FOREACH(output, rule->outputs) {
		if (truth == TRUTH_UNKNOWN) {
			strmap_set(&scope->matched.errors, output->key,
				   "the rule that sets it is unknown");
		} else if (truth == TRUTH_YES) {
			strmap_set(&scope->matched.values, output->key, output->value);
			strmap_remove(&scope->matched.errors, output->key);
		}
	}
}

void scope_clear(struct scope *scope)
{
	readings_clear(&scope->matched);
}
