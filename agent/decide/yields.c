#include "decide/yields.h"

#include "base/label.h"
#include "decide/globs.h"

/* The first check of some kind, which lends the rule a value. */
struct lender {
	const struct term *term; /* NULL if there is no such check */
	struct match match;
	bool in_doubt; /* an unknown branch of anyOf might have lent another */
};

struct yielding {
	const struct scope *scope;
	struct verdict *verdict;
	struct lender module, device;
};

static bool is_running_module(const struct check *check)
{
	return check->lends_version;
}

static bool is_device_check(const struct check *check)
{
	return check->kind == CHECK_DEVICE;
}

static const struct term *first_term(const struct checks *checks,
				     bool (*suits)(const struct check *))
{
	FOREACH(check, *checks)
		if (suits(check))
			return check->terms.items;
	return NULL;
}

static struct lender find_lender(const struct rule *rule, const struct outcome *outcome,
				 const struct scope *scope, bool (*suits)(const struct check *))
{
	struct lender lender = { first_term(&rule->checks.all, suits) };

	if (!lender.term && outcome->branch) {
		lender.term = first_term(outcome->branch, suits);
		lender.in_doubt = outcome->branch_in_doubt;
	}
	if (lender.term)
		lender.match = term_match(lender.term, scope);
	return lender;
}

static struct doubted *doubt(struct verdict *verdict, const struct yield *yield)
{
	struct doubted *doubted = VECTOR_PUSH(verdict->doubts);

	*doubted = (struct doubted){ xstrdup(yield->key), yield->output };
	return doubted;
}

static void set_output(struct verdict *verdict, const struct yield *yield, const char *value)
{
	outputs_set(&verdict->outputs, yield->output, yield->key, value);
}

static void yield_version(const struct yielding *work, const struct yield *yield)
{
	const struct instances *modules = &work->module.match.matched;
	const char *version =
		modules->count ? instance_property(modules->items[0], MODULE_VERSION) : NULL;
	AUTO_FREE char *value = label_value_from(text_or(version, ""));

	if (work->module.in_doubt)
		doubt(work->verdict, yield);
	if (!*value)
		return;
	set_output(work->verdict, yield, value);
	work->verdict->version = TAKE(value);
}

static void yield_count(const struct yielding *work, const struct yield *yield)
{
	const struct match *match = &work->device.match;
	AUTO_FREE char *count = xasprintf("%zu", match->matched.count);

	if (work->device.in_doubt) {
		doubt(work->verdict, yield);
	} else if (match->unsure) {
		struct doubted *doubted = doubt(work->verdict, yield);

		doubted->is_count = true;
		doubted->least = match->matched.count;
		doubted->most = match->matched.count + match->unsure;
	}
	if (work->device.term)
		set_output(work->verdict, yield, count);
}

/* What the devices say: from each value to the first device that has it. */
struct ballot {
	struct strmap values;
	const char *without; /* the first device that has no such attribute */
	const char *unreadable, *cause;
};

static void count_reading(struct ballot *ballot, const struct instance *device,
			  const struct reading *reading)
{
	const char *value = reading_value(reading);

	if (reading->doubt.cause) {
		ballot->unreadable = device->name;
		ballot->cause = reading->doubt.cause;
	} else if (!value) {
		ballot->without = text_or(ballot->without, device->name);
	} else if (!strmap_has(&ballot->values, value)) {
		strmap_set(&ballot->values, value, device->name);
	}
}

static void ask_device(struct ballot *ballot, const struct yielding *work, const char *path,
		       const struct instance *device)
{
	const struct expression wanted = { (char *)path, .place = PLACE_ATTRIBUTE, .polled = true };
	struct reading stand_in;
	const struct reading *itself =
		scope_read(work->scope, work->device.term, device, &wanted, &stand_in);
	bool found = false;

	FOREACH(reading, device->readings[PLACE_ATTRIBUTE]) {
		if (!is_glob(path) || !glob_covers(path, reading))
			continue;
		count_reading(ballot, device, reading);
		found = true;
	}
	if (!found || itself->doubt.cause)
		count_reading(ballot, device, itself);
}

/* NULL if there is one value, and it makes a label. */
static char *why_no_value(const struct ballot *ballot, const char *path)
{
	const struct strpair *values = ballot->values.items;

	if (ballot->values.count > 1)
		return xasprintf("the devices disagree about %s: %s has %s, and %s has %s", path,
				 values[0].value, values[0].key, values[1].value, values[1].key);
	if (ballot->without)
		return xasprintf("%s has no %s", ballot->without, path);
	if (ballot->unreadable)
		return xasprintf("%s of %s could not be read: %s", path, ballot->unreadable,
				 ballot->cause);
	if (!ballot->values.count)
		return xasprintf("there is no device to read %s from", path);

	AUTO_FREE char *value = label_value_from(values[0].key);

	return *value ? NULL : xasprintf("%s of %s has no letter or digit", path, values[0].value);
}

static void yield_attribute(const struct yielding *work, const struct yield *yield)
{
	struct ballot ballot = {};

	FOREACH(device, work->device.match.matched)
		ask_device(&ballot, work, yield->text, *device);

	AUTO_FREE char *reason = why_no_value(&ballot, yield->text);
	bool is_ruled_out = ballot.values.count > 1 || ballot.without;

	if (work->device.in_doubt || (ballot.unreadable && !is_ruled_out))
		doubt(work->verdict, yield);
	if (reason) {
		strv_take(&work->verdict->notes, xasprintf("no %s, since %s", yield->key, reason));
	} else if (ballot.values.count) {
		AUTO_FREE char *value = label_value_from(ballot.values.items[0].key);

		set_output(work->verdict, yield, value);
	}
	strmap_clear(&ballot.values);
}

static void yield_one(const struct yielding *work, const struct yield *yield)
{
	switch (yield->kind) {
	case YIELD_TEXT:
		set_output(work->verdict, yield, yield->text);
		break;
	case YIELD_COMPUTED: /* only imported rules have these */
		break;
	case YIELD_VERSION:
		yield_version(work, yield);
		break;
	case YIELD_COUNT:
		yield_count(work, yield);
		break;
	case YIELD_ATTRIBUTE:
		yield_attribute(work, yield);
		break;
	}
}

void yields_evaluate(const struct rule *rule, const struct outcome *outcome,
		     const struct scope *scope, struct verdict *verdict)
{
	struct yielding work = { scope, verdict,
				 find_lender(rule, outcome, scope, is_running_module),
				 find_lender(rule, outcome, scope, is_device_check) };
	FOREACH(yield, rule->yields)
		yield_one(&work, yield);
	match_clear(&work.module.match);
	match_clear(&work.device.match);
}
