#include "decide/check.h"

#include <fnmatch.h>

static bool matches_any(const struct strv *patterns, const char *text)
{
	/* Equality first, for values such as "[none] mq-deadline" that only look like globs. */
	FOREACH(pattern, *patterns)
		if (text_equal(*pattern, text) || fnmatch(*pattern, text, 0) == 0)
			return true;
	return false;
}

/* The kernel shows a boolean as Y or N, however it was spelled when it was set. */
static bool matches_boolean(const struct strv *values, const char *found)
{
	bool wanted;

	if (!text_equal(found, "Y") && !text_equal(found, "N"))
		return false;
	FOREACH(value, *values)
		if (text_to_bool(*value, &wanted) && wanted == (*found == 'Y'))
			return true;
	return false;
}

bool expectation_covers(const struct expectation *expectation, const struct strpair *stored)
{
	return stored->value && fnmatch(expectation->name, stored->key, FNM_PATHNAME) == 0;
}

enum truth expectation_holds(const struct expectation *expectation, const struct readings *readings)
{
	FOREACH(stored, readings->values)
		if (expectation_covers(expectation, stored) &&
		    (matches_any(&expectation->values, stored->value) ||
		     matches_boolean(&expectation->values, stored->value)))
			return TRUTH_YES;
	return readings_get(readings, expectation->name).error ? TRUTH_UNKNOWN : TRUTH_NO;
}

enum truth expectations_hold(const struct expectations *expectations,
			     const struct readings *readings)
{
	enum truth truth = TRUTH_YES;

	FOREACH(expectation, *expectations)
		truth = truth_and(truth, expectation_holds(expectation, readings));
	return truth;
}

bool version_is_accepted(const struct module_check *check, const char *version)
{
	FOREACH(bound, check->bounds) {
		if (!version)
			return false;

		int order = is_glob(bound->version) ? fnmatch(bound->version, version, 0)
						    : version_compare(version, bound->version);

		if (!(order < 0 ? bound->below : order > 0 ? bound->above : bound->equal))
			return false;
	}
	return true;
}

struct outcome module_check_evaluate(const struct module_check *check, const struct facts *facts)
{
	const struct module_fact *module = facts_module(facts, check->name);

	if (module->state == MODULE_UNKNOWN)
		return (struct outcome){ .truth = TRUTH_UNKNOWN };
	if (!check->loaded)
		return (struct outcome){ .truth = truth_of(!module_is_present(module)) };
	if (!module_is_present(module) || !version_is_accepted(check, module->version))
		return (struct outcome){ .truth = TRUTH_NO };
	return (struct outcome){
		.truth = expectations_hold(&check->parameters, &module->parameters),
		.polled = check->parameters.count ? FACT_MODULES : 0,
	};
}

static bool accepts_id(const struct strv *ids, const char *id)
{
	return !ids->count || strv_contains(ids, id);
}

static bool accepts_name(const struct strv *patterns, const char *name)
{
	return !patterns->count || (name && matches_any(patterns, name));
}

static bool accepts_class(const struct strv *prefixes, const struct strv *classes)
{
	FOREACH(prefix, *prefixes)
		FOREACH(code, *classes)
			if (text_starts_with(*code, *prefix))
				return true;
	return !prefixes->count;
}

bool device_is_candidate(const struct device_check *check, const struct device_fact *device)
{
	return accepts_id(&check->vendors, device->vendor) &&
	       accepts_id(&check->devices, device->device) &&
	       accepts_class(&check->classes, &device->classes) &&
	       accepts_id(&check->sriov, text_or(device->sriov, "none")) &&
	       accepts_name(&check->devtypes, device->devtype) &&
	       accepts_name(&check->names, device->name);
}

static bool driver_matches(const char *pattern, const char *driver)
{
	/* People write the module's name, vfio_pci, for the driver vfio-pci, and the reverse. */
	AUTO_FREE char *dashes = text_replace(xstrdup(driver), '_', '-');
	AUTO_FREE char *underscores = text_replace(xstrdup(driver), '-', '_');

	return fnmatch(pattern, driver, 0) == 0 || fnmatch(pattern, dashes, 0) == 0 ||
	       fnmatch(pattern, underscores, 0) == 0;
}

bool device_has_driver(const struct device_check *check, const struct device_fact *device)
{
	FOREACH(pattern, check->drivers)
		FOREACH(driver, device->drivers)
			if (driver_matches(*pattern, *driver))
				return true;
	return !check->drivers.count;
}

enum truth device_matches(const struct device_check *check, const struct device_fact *device)
{
	return device_has_driver(check, device)
		       ? expectations_hold(&check->attributes, &device->attributes)
		       : TRUTH_NO;
}

/* Walks the run of devices with these IDs; a NULL ID stands for any. */
static void add_range(struct candidates *found, const struct device_check *check,
		      const struct bus_fact *bus, char *vendor, char *id)
{
	const struct device_fact first = { .vendor = vendor, .device = id }, *key = &first;

	for (size_t i = VECTOR_SEEK(bus->devices, &key, compare_devices); i < bus->devices.count;
	     i++) {
		struct device_fact *device = bus->devices.items[i];

		if ((vendor && !text_equal(device->vendor, vendor)) ||
		    (id && !text_equal(device->device, id)))
			break;
		if (device_is_candidate(check, device))
			*VECTOR_PUSH(*found) = device;
	}
}

struct candidates candidates_find(const struct device_check *check, const struct bus_fact *bus)
{
	struct candidates found = {};

	if (!check->vendors.count)
		add_range(&found, check, bus, NULL, NULL);
	FOREACH(vendor, check->vendors) {
		if (!check->devices.count)
			add_range(&found, check, bus, *vendor, NULL);
		FOREACH(id, check->devices)
			add_range(&found, check, bus, *vendor, *id);
	}
	return found;
}

void candidates_clear(struct candidates *candidates)
{
	free(candidates->items);
	*candidates = (struct candidates){};
}

struct outcome device_check_evaluate(const struct device_check *check, const struct facts *facts)
{
	const struct bus_fact *bus = VECTOR_FIND(facts->buses, check->subsystem);
	size_t bound = 0, unsure = 0, count = 0;

	if (!bus || bus->error)
		return (struct outcome){ .truth = TRUTH_UNKNOWN };

	CLEANUP(candidates_clear) struct candidates candidates = candidates_find(check, bus);

	FOREACH(device, candidates) {
		if (!device_has_driver(check, *device))
			continue;

		enum truth truth = expectations_hold(&check->attributes, &(*device)->attributes);

		bound++;
		count += truth == TRUTH_YES;
		unsure += truth == TRUTH_UNKNOWN;
	}

	struct outcome outcome = { .truth = truth_of(count + unsure >= check->min),
				   .count = count };

	/* Even with enough sure matches, an unreadable device leaves the count label in doubt. */
	if (unsure)
		outcome.truth = truth_and(outcome.truth, TRUTH_UNKNOWN);
	if (check->attributes.count && bound >= check->min)
		outcome.polled = FACT_DEVICES;
	return outcome;
}

struct outcome path_check_evaluate(const char *pattern, const struct facts *facts)
{
	struct reading match = readings_get(&facts->paths, pattern);

	return (struct outcome){
		.truth = match.error ? TRUTH_UNKNOWN : truth_of(match.value),
		.polled = strmap_has(&facts->polled_paths, pattern) ? FACT_PATHS : 0,
	};
}
