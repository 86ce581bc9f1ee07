#include "decide/match.h"

#include "decide/globs.h"

#define SET_IS_LACKING "this machine does not have it"

static const struct facts *store_of(const struct scope *scope, const struct term *term)
{
	return facts_set(scope->derived, term->set) ? scope->derived : scope->facts;
}

const struct fact_set *scope_set(const struct scope *scope, const struct term *term)
{
	return facts_set(store_of(scope, term), term->set);
}

static bool is_lacking(const struct fact_set *set)
{
	return set && set->complete && !set->instances.count;
}

struct doubt scope_listing_doubt(const struct scope *scope, const struct term *term)
{
	const struct fact_set *set = scope_set(scope, term);
	bool live = store_of(scope, term)->live;

	if (is_lacking(set) && term->lack == LACK_IS_UNKNOWN)
		return (struct doubt){ SET_IS_LACKING };
	if (set && (set->complete || set->doubt.cause))
		return set->doubt;
	return (struct doubt){ live ? NOT_READ_YET : NOT_RECORDED, live };
}

static void poll_listing(const struct scope *scope, const struct term *term, struct doubt doubt)
{
	const struct fact_set *set = scope_set(scope, term);

	if (doubt.cause || set->polled)
		polls_add(scope->polls,
			  &(struct polled){ POLL_SET, term->set, .pending = doubt.pending });
}

const struct instance *scope_named(const struct scope *scope, const struct term *term,
				   struct instance *stand_in)
{
	const struct instance *instance = fact_set_find(scope_set(scope, term), term->name);

	if (instance) {
		poll_listing(scope, term, (struct doubt){});
		return instance;
	}
	*stand_in = (struct instance){ term->name, .doubt = scope_listing_doubt(scope, term) };
	poll_listing(scope, term, stand_in->doubt);
	return stand_in;
}

const struct reading *scope_read(const struct scope *scope, const struct term *term,
				 const struct instance *instance, const struct expression *test,
				 struct reading *stand_in)
{
	const struct reading *reading =
		instance_look_up(instance, test->place, test->key, stand_in, scope->facts->live);
	struct polled poll = { POLL_INSTANCE, term->set, instance->name,
			       .pending = reading->doubt.pending };
	bool instance_is_in_doubt = reading == stand_in && instance->doubt.cause;

	if (instance_is_in_doubt || (instance->polled && test->place == PLACE_PROPERTY)) {
		polls_add(scope->polls, &poll);
	} else if (reading->doubt.cause || test->polled) {
		poll.kind = POLL_READING;
		poll.place = test->place;
		poll.key = test->key;
		polls_add(scope->polls, &poll);
	}
	return reading;
}

static bool is_glob_test(const struct expression *test)
{
	return test->place == PLACE_ATTRIBUTE && is_glob(test->key);
}

/* A glob's own reading says whether it could be expanded. */
static enum truth globs_meet(const struct scope *scope, const struct term *term,
			     const struct instance *instance, const struct glob_tests *tests)
{
	FOREACH(test, *tests) {
		struct reading stand_in;

		test->is_complete = !scope_read(scope, term, instance, test->expression, &stand_in)
					     ->doubt.cause;
	}
	return globs_hold(tests, &instance->readings[PLACE_ATTRIBUTE], term->all);
}

enum truth instance_meets(const struct scope *scope, const struct term *term,
			  const struct instance *instance, const struct expression *test)
{
	struct reading stand_in;

	if (test->of_name)
		return expression_holds(test, instance->name);
	if (is_glob_test(test))
		return globs_meet(scope, term, instance,
				  &(struct glob_tests){ &(struct glob_test){ test }, 1 });

	size_t mark = scope->polls->count;
	const struct reading *reading = scope_read(scope, term, instance, test, &stand_in);
	enum truth truth = expression_holds_for(test, reading);

	/* Nothing that it could turn out to be would do, so it will not be read any further. */
	if (reading->doubt.cause && truth == TRUTH_NO)
		polls_truncate(scope->polls, mark);
	return truth;
}

static enum truth meets_all(const struct scope *scope, const struct term *term,
			    const struct instance *instance, const struct expressions *tests)
{
	CLEANUP(glob_tests_clear) struct glob_tests globs = {};
	size_t start = scope->polls->count;
	enum truth all = TRUTH_YES;

	FOREACH(test, *tests) {
		size_t mark = scope->polls->count;

		if (is_glob_test(test)) {
			VECTOR_PUSH(globs)->expression = test;
			continue;
		}

		enum truth truth = instance_meets(scope, term, instance, test);

		if (polls_settle(scope->polls, start, mark, truth))
			return TRUTH_NO;
		all = truth_and(all, truth);
	}
	return globs.count ? truth_and(all, globs_meet(scope, term, instance, &globs)) : all;
}

enum truth instance_is_selected(const struct scope *scope, const struct term *term,
				const struct instance *instance)
{
	return meets_all(scope, term, instance, &term->selectors);
}

enum truth instance_passes(const struct scope *scope, const struct term *term,
			   const struct instance *instance)
{
	enum truth any = TRUTH_NO;

	if (!term->one_test_suffices)
		return meets_all(scope, term, instance, &term->tests);
	FOREACH(test, term->tests)
		any = truth_or(any, instance_meets(scope, term, instance, test));
	return any;
}

static void drop_repeats(struct instances *sorted)
{
	size_t kept = 0;

	FOREACH(instance, *sorted)
		if (!kept || *instance != sorted->items[kept - 1])
			sorted->items[kept++] = *instance;
	sorted->count = kept;
}

void scope_candidates(const struct scope *scope, const struct term *term, struct instances *found)
{
	const struct fact_set *set = scope_set(scope, term);
	const struct strv *ids = term_device_ids(term);

	if (!set)
		return;
	if (!ids) {
		FOREACH(instance, set->instances)
			*VECTOR_PUSH(*found) = *instance;
		return;
	}
	/* Those with no ID, since it may only be that theirs could not be read. */
	fact_set_find_id(set, "", found);
	FOREACH(id, *ids)
		fact_set_find_id(set, *id, found);
	VECTOR_SORT(*found, instances_compare_names);
	drop_repeats(found);
}

struct tally {
	struct match match;
	size_t hopeful;	     /* those that match, or could come to with no event */
	enum truth any_fail; /* a selected instance fails the tests */
	bool firmly_fails;
};

static void tally_instance(struct tally *tally, const struct scope *scope, const struct term *term,
			   struct instance *instance)
{
	size_t start = scope->polls->count;
	enum truth selected = instance_is_selected(scope, term, instance);
	size_t mark = scope->polls->count;
	bool firmly_selected = selected == TRUTH_YES && mark == start;

	if (selected == TRUTH_NO && mark == start)
		return;

	enum truth passes = instance_passes(scope, term, instance);
	enum truth matches = truth_and(selected, passes);
	bool firmly_fails = passes == TRUTH_NO && scope->polls->count == mark;

	if (firmly_fails && !term->all)
		polls_truncate(scope->polls, start);
	if (matches == TRUTH_YES)
		*VECTOR_PUSH(tally->match.matched) = instance;
	tally->match.unsure += matches == TRUTH_UNKNOWN;
	tally->hopeful += !firmly_fails;
	tally->any_fail = truth_or(tally->any_fail, truth_and(selected, truth_not(passes)));
	tally->firmly_fails |= firmly_selected && firmly_fails;
}

/* `most` are as many as could match, were everything readable. */
static enum truth count_is_within_limits(const struct term *term, size_t sure, size_t most)
{
	if (most < term->min || sure > term->max)
		return TRUTH_NO;
	return sure >= term->min && most <= term->max ? TRUTH_YES : TRUTH_UNKNOWN;
}

static struct match match_any(const struct term *term, const struct scope *scope)
{
	CLEANUP(instances_forget) struct instances candidates = {};
	struct doubt doubt = scope_listing_doubt(scope, term);
	struct tally tally = { .any_fail = doubt.cause ? TRUTH_UNKNOWN : TRUTH_NO };
	struct match *match = &tally.match;

	poll_listing(scope, term, doubt);

	size_t start = scope->polls->count;

	scope_candidates(scope, term, &candidates);
	FOREACH(instance, candidates)
		tally_instance(&tally, scope, term, *instance);

	size_t sure = match->matched.count;

	if (doubt.cause)
		match->unsure = NO_MAXIMUM - 1 - sure;
	match->truth = count_is_within_limits(term, sure, sure + match->unsure);
	if (term->all)
		match->truth = truth_and(match->truth, truth_not(tally.any_fail));

	bool too_few_left = !doubt.cause && tally.hopeful < term->min;

	if (too_few_left || (term->all && tally.firmly_fails))
		polls_truncate(scope->polls, start);
	return *match;
}

static struct match match_named(const struct term *term, const struct scope *scope)
{
	struct instance stand_in;
	const struct instance *instance = scope_named(scope, term, &stand_in);
	struct match match = { instance_passes(scope, term, instance) };

	if (match.truth == TRUTH_YES && instance != &stand_in)
		*VECTOR_PUSH(match.matched) = (struct instance *)instance;
	return match;
}

struct match term_match(const struct term *term, const struct scope *scope)
{
	if (term->lack == LACK_FAILS && is_lacking(scope_set(scope, term))) {
		poll_listing(scope, term, (struct doubt){});
		return (struct match){ TRUTH_NO };
	}
	return term->name ? match_named(term, scope) : match_any(term, scope);
}

void match_clear(struct match *match)
{
	instances_forget(&match->matched);
}
