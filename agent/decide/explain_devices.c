/* A device check in words, naming the device that stands in the way. */
#include "decide/wording.h"

#define MAX_DEVICES_NAMED 4

static bool is_driver_test(const struct expression *test)
{
	return test->operation == OP_DRIVER;
}

static void describe_tests(struct buffer *out, const struct expressions *tests)
{
	FOREACH(test, *tests) {
		if (test->place != PLACE_PROPERTY)
			continue;

		AUTO_FREE char *values = strv_join(&test->values, "|");

		buffer_separate(out, ", ");
		buffer_printf(out, "%s %s", test->key, values);
	}
}

static const char *describe_claimant(const struct instance *module)
{
	const char *state = instance_property(module, MODULE_STATE);

	if (text_equal(state, MODULE_LIVE) || text_equal(state, MODULE_BUILTIN))
		return "is loaded, so it was unbound or its probe failed (see dmesg)";
	if (text_equal(instance_get(module, PLACE_FINDING, MODULE_FILE), MODULE_FILE_BLACKLISTED))
		return "is blacklisted";
	return "is not loaded";
}

static void blame_driver(struct buffer *cause, const struct specimen *specimen,
			 const struct expression *test)
{
	const struct instance *device = specimen->instance;
	/* Even one that is not confirmed yet, since it is the wrong one either way. */
	const struct reading *bound = VECTOR_FIND(device->readings[PLACE_PROPERTY], DEVICE_DRIVER);

	if (bound && bound->values.count) {
		AUTO_FREE char *wanted = strv_join(&test->values, " or ");
		AUTO_FREE char *drivers = strv_join(&bound->values, " and ");

		buffer_printf(cause, " is bound to %s, not %s", drivers, wanted);
		return;
	}
	buffer_printf(cause, " has no driver");
	FOREACH(name, *instance_values(device, PLACE_FINDING, DEVICE_CLAIMANTS))
		buffer_printf(
			cause, "; %s claims it and %s", *name,
			describe_claimant(facts_find(specimen->scope->facts, SET_MODULES, *name)));
}

static void blame_device(struct buffer *cause, const struct specimen *specimen, enum truth truth)
{
	const struct instance *device = specimen->instance;
	const char *vendor = instance_property(device, DEVICE_VENDOR);
	const char *id = instance_property(device, DEVICE_ID);
	const struct expression *test = first_test_with(specimen, truth);

	buffer_printf(cause, "%s", device->name);
	if (vendor && id)
		buffer_printf(cause, " (%s:%s)", vendor, id);
	if (device->doubt.cause)
		buffer_printf(cause, " could not be read: %s", device->doubt.cause);
	else if (!test || test->place == PLACE_ATTRIBUTE)
		blame_attribute(cause, specimen, test);
	else if (truth == TRUTH_UNKNOWN && is_driver_test(test))
		buffer_printf(cause, " is busy, as while a driver probes it: %s",
			      doubt_about(specimen, test));
	else if (truth == TRUTH_UNKNOWN)
		buffer_printf(cause, " has its health unknown (%s)", doubt_about(specimen, test));
	else if (is_driver_test(test))
		blame_driver(cause, specimen, test);
	else
		buffer_printf(cause, " %s",
			      text_or(instance_get(device, PLACE_FINDING, DEVICE_FAILURE),
				      "shows no sign of failure"));
}

/* With no hardware named, a device of another driver is just another device. */
static bool is_bystander(const struct specimen *specimen)
{
	const struct term *term = specimen->term;

	if (term->selectors.count || term->all)
		return false;
	FOREACH(test, term->tests)
		if (is_driver_test(test))
			return instance_meets(specimen->scope, term, specimen->instance, test) ==
			       TRUTH_NO;
	return false;
}

/* Blames the first device that gives the check its truth, and returns how many there are. */
static size_t blame_first(struct buffer *cause, const struct term *term, const struct scope *scope,
			  enum truth truth)
{
	CLEANUP(instances_forget) struct instances candidates = {};
	size_t culprits = 0;

	scope_candidates(scope, term, &candidates);
	FOREACH(device, candidates) {
		const struct specimen specimen = { scope, term, *device };
		enum truth selected = instance_is_selected(scope, term, *device);

		if (selected == TRUTH_NO || is_bystander(&specimen))
			continue;

		enum truth passes = instance_passes(scope, term, *device);
		enum truth matches = selected == TRUTH_YES ? passes : TRUTH_UNKNOWN;

		if (matches == truth && !culprits++)
			blame_device(cause, &specimen, truth);
	}
	return culprits;
}

static void blame_count(struct buffer *cause, const struct check *check, size_t count)
{
	const struct term *term = check->terms.items;
	CLEANUP(buffer_clear) struct buffer hardware = {};

	describe_tests(&hardware, term->selectors.count ? &term->selectors : &term->tests);
	if (count > term->max)
		buffer_printf(cause, "%zu %s device%s", count, check->subject,
			      count > 1 ? "s" : "");
	else if (count)
		buffer_printf(cause, "only %zu of %zu %s devices", count, term->min,
			      check->subject);
	else
		buffer_printf(cause, "no %s device", check->subject);
	if (hardware.length)
		buffer_printf(cause, " with %s", hardware.text);
	if (count > term->max)
		buffer_printf(cause, "; expected at most %zu", term->max);
}

static void blame(struct buffer *cause, const struct check *check, const struct scope *scope,
		  const struct match *match)
{
	const struct term *term = check->terms.items;
	size_t count = match->matched.count;
	size_t culprits = count > term->max ? 0 : blame_first(cause, term, scope, match->truth);

	if (!culprits)
		blame_count(cause, check, count);
	else if (match->truth == TRUTH_NO && count && count < term->min)
		buffer_printf(cause, "; only %zu of %zu match", count, term->min);
	else if (match->truth == TRUTH_NO && term->all && culprits > 1)
		buffer_printf(cause, "; %zu more fail too", culprits - 1);
}

static void list_matches(struct buffer *found, const struct instances *matched)
{
	buffer_printf(found, "%zu", matched->count);
	for (size_t i = 0; i < MIN(matched->count, MAX_DEVICES_NAMED); i++)
		buffer_printf(found, "%s %s", i ? "," : ":", matched->items[i]->name);
	if (matched->count > MAX_DEVICES_NAMED)
		buffer_printf(found, ", ...");
}

void explain_devices(struct explanation *out, const struct check *check, const struct scope *scope)
{
	const struct term *term = check->terms.items;
	const char *unlisted = scope_listing_doubt(scope, term).cause;
	CLEANUP(match_clear) struct match match = term_match(term, scope);

	if (unlisted && match.truth == TRUTH_UNKNOWN) {
		buffer_printf(&out->found, "unknown");
		buffer_printf(&out->cause, "%s devices could not be read: %s", check->subject,
			      unlisted);
		return;
	}
	list_matches(&out->found, &match.matched);
	if (match.unsure && !unlisted)
		buffer_printf(&out->found, "; %zu unknown", match.unsure);
	if (match.truth != TRUTH_YES)
		blame(&out->cause, check, scope, &match);
}
