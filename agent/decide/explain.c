#include "decide/explain.h"

#define MAX_DEVICES_NAMED 4

static void describe_list(struct buffer *out, const char *title, const char *joint,
			  const struct strv *values)
{
	if (!values->count)
		return;

	AUTO_FREE char *joined = strv_join(values, "|");

	buffer_separate(out, ", ");
	buffer_printf(out, "%s%s%s", title, joint, *joined ? joined : "\"\"");
}

static void describe_expectations(struct buffer *out, const struct expectations *expectations)
{
	FOREACH(expectation, *expectations)
		describe_list(out, expectation->name, "=", &expectation->values);
}

static void describe_reading(struct buffer *out, const char *name, struct reading reading)
{
	buffer_separate(out, ", ");
	if (reading.error)
		buffer_printf(out, "%s unknown (%s)", name, reading.error);
	else if (!reading.value)
		buffer_printf(out, "no %s", name);
	else
		buffer_printf(out, "%s=%s", name, *reading.value ? reading.value : "\"\"");
}

static void describe_found(struct buffer *out, const struct expectation *expectation,
			   const struct readings *readings)
{
	size_t length = out->length;
	struct reading itself = readings_get(readings, expectation->name);

	FOREACH(stored, readings->values)
		if (expectation_covers(expectation, stored))
			describe_reading(out, stored->key,
					 (struct reading){ .value = stored->value });
	if (out->length == length || itself.error)
		describe_reading(out, expectation->name, itself);
}

/* Goes on from "module X" or a device's name. */
static void blame_expectation(struct buffer *cause, const struct expectations *expectations,
			      const struct readings *readings)
{
	enum truth truth = expectations_hold(expectations, readings);

	FOREACH(expectation, *expectations) {
		if (expectation_holds(expectation, readings) != truth)
			continue;

		CLEANUP(buffer_clear) struct buffer found = {};
		AUTO_FREE char *values = strv_join(&expectation->values, " or ");

		describe_found(&found, expectation, readings);
		buffer_printf(cause, " has %s; expected %s", found.text, *values ? values : "\"\"");
		return;
	}
}

static const char *absence_of(const struct module_fact *module)
{
	static const char *const by_file[] = {
		[MODULE_FILE_UNCHECKED] = "is not loaded",
		[MODULE_FILE_MISSING] = "is not loaded, and not installed for this kernel",
		[MODULE_FILE_INSTALLED] = "is installed but not loaded",
		[MODULE_FILE_BLACKLISTED] = "is blacklisted and not loaded",
	};

	return module->state == MODULE_ABSENT ? by_file[module->file]
					      : "is being loaded or unloaded";
}

static void explain_module(struct explanation *out, const struct module_check *check,
			   const struct facts *facts)
{
	const struct module_fact *module = facts_module(facts, check->name);

	buffer_printf(&out->expected, "%s", check->loaded ? "loaded" : "not loaded");
	if (check->version)
		buffer_printf(&out->expected, ", version %s", check->version);
	describe_expectations(&out->expected, &check->parameters);

	buffer_printf(&out->found, "%s", module_state_names[module->state]);
	if (module->version)
		buffer_printf(&out->found, ", version %s", module->version);
	if (module_is_present(module))
		FOREACH(parameter, check->parameters)
			describe_found(&out->found, parameter, &module->parameters);

	if (out->truth == TRUTH_YES)
		return;
	buffer_printf(&out->cause, "module %s", check->name);
	if (module->state == MODULE_UNKNOWN)
		buffer_printf(&out->cause, " could not be read: %s",
			      text_or(module->error, text_or(facts->modules_error, NOT_RECORDED)));
	else if (!check->loaded)
		buffer_printf(&out->cause, " is %s, and must not be",
			      module->state == MODULE_LIVE ? "loaded" : "built in");
	else if (!module_is_present(module))
		buffer_printf(&out->cause, " %s", absence_of(module));
	else if (!version_is_accepted(check, module->version))
		buffer_printf(&out->cause, " reports %s version%s%s; expected %s",
			      module->version ? "the running" : "no", module->version ? " " : "",
			      text_or(module->version, ""), check->version);
	else
		blame_expectation(&out->cause, &check->parameters, &module->parameters);
}

static void blame_driver(struct buffer *cause, const struct device_check *check,
			 const struct device_fact *device, const struct facts *facts)
{
	AUTO_FREE char *wanted = strv_join(&check->drivers, " or ");
	AUTO_FREE char *bound = strv_join(&device->drivers, " and ");

	if (device->drivers.count) {
		buffer_printf(cause, " is bound to %s, not %s", bound, wanted);
		return;
	}
	buffer_printf(cause, " has no driver");
	FOREACH(name, device->claimants) {
		const struct module_fact *module = facts_module(facts, *name);
		const char *state = "is not loaded";

		if (module_is_present(module))
			state = "is loaded, so it was unbound or its probe failed (see dmesg)";
		else if (module->file == MODULE_FILE_BLACKLISTED)
			state = "is blacklisted";
		buffer_printf(cause, "; %s claims it and %s", *name, state);
	}
}

static void blame_device(struct buffer *cause, const struct device_check *check,
			 const struct device_fact *device, const struct facts *facts)
{
	buffer_printf(cause, "%s", device->name);
	if (device->vendor && device->device)
		buffer_printf(cause, " (%s:%s)", device->vendor, device->device);
	if (device_has_driver(check, device))
		blame_expectation(cause, &check->attributes, &device->attributes);
	else
		blame_driver(cause, check, device, facts);
}

static void describe_hardware(struct buffer *out, const struct device_check *check)
{
	describe_list(out, "name", " ", &check->names);
	describe_list(out, "devtype", " ", &check->devtypes);
	describe_list(out, "vendor", " ", &check->vendors);
	describe_list(out, "device", " ", &check->devices);
	describe_list(out, "class", " ", &check->classes);
	describe_list(out, "sriov", " ", &check->sriov);
}

/* NULL, with the explanation complete, if the subsystem could not be read. */
static const struct bus_fact *readable_bus(struct explanation *out, const char *subsystem,
					   const struct facts *facts)
{
	const struct bus_fact *bus = VECTOR_FIND(facts->buses, subsystem);

	if (bus && !bus->error)
		return bus;
	buffer_printf(&out->found, "unknown");
	buffer_printf(&out->cause, "%s devices could not be read: %s", subsystem,
		      bus ? bus->error : NOT_RECORDED);
	return NULL;
}

static void explain_devices(struct explanation *out, const struct device_check *check,
			    const struct facts *facts, size_t count)
{
	buffer_printf(&out->expected, "at least %zu", check->min);
	describe_hardware(&out->expected, check);
	describe_list(&out->expected, "driver", " ", &check->drivers);
	describe_expectations(&out->expected, &check->attributes);

	const struct bus_fact *bus = readable_bus(out, check->subsystem, facts);

	if (!bus)
		return;

	CLEANUP(candidates_clear) struct candidates candidates = candidates_find(check, bus);
	CLEANUP(buffer_clear) struct buffer hardware = {};
	size_t named = 0;

	describe_hardware(&hardware, check);
	buffer_printf(&out->found, "%zu", count);
	FOREACH(device, candidates) {
		enum truth truth = device_matches(check, *device);

		/* With no hardware named, a device of another driver is just another device. */
		if (!hardware.length && !device_has_driver(check, *device))
			continue;
		if (truth == TRUTH_YES && named++ <= MAX_DEVICES_NAMED)
			buffer_printf(&out->found, "%s %s", named == 1 ? ":" : ",",
				      named > MAX_DEVICES_NAMED ? "..." : (*device)->name);
		else if (truth != TRUTH_YES && truth >= out->truth && !out->cause.length)
			blame_device(&out->cause, check, *device, facts);
	}
	if (out->truth == TRUTH_NO && count && out->cause.length)
		buffer_printf(&out->cause, "; only %zu of %zu match", count, check->min);
	if (out->truth == TRUTH_YES || out->cause.length)
		return;

	if (!hardware.length)
		describe_list(&hardware, "driver", " ", &check->drivers);
	if (count)
		buffer_printf(&out->cause, "only %zu of %zu %s devices", count, check->min,
			      check->subsystem);
	else
		buffer_printf(&out->cause, "no %s device", check->subsystem);
	if (hardware.length)
		buffer_printf(&out->cause, " with %s", hardware.text);
}

static void explain_path(struct explanation *out, const char *pattern, const struct facts *facts)
{
	struct reading match = readings_get(&facts->paths, pattern);

	buffer_printf(&out->expected, "exists");
	buffer_printf(&out->found, "%s", match.error ? "unknown" : text_or(match.value, "absent"));
	if (match.error)
		buffer_printf(&out->cause, "%s could not be read: %s", pattern, match.error);
	else if (!match.value)
		buffer_printf(&out->cause, "%s does not exist", pattern);
}

static void explain_feature(struct explanation *out, const struct feature_check *check,
			    const struct scope *scope, size_t count)
{
	const struct feature *feature = check->feature;

	FOREACH(expression, check->expressions)
		expression_describe(expression, &out->expected);
	FOREACH(expression, check->name)
		expression_describe(expression, &out->expected);
	if (!out->expected.length)
		buffer_printf(&out->expected, "anything");

	if (feature->subsystem) {
		if (!readable_bus(out, feature->subsystem, scope->facts))
			return;
		buffer_printf(&out->found, "%zu matching", count);
	} else {
		FOREACH(expression, check->expressions) {
			struct reading reading = feature_read(feature, expression->key, scope);

			if (reading.value && feature->uses == FACT_MODULES)
				reading.value = "present";
			describe_reading(&out->found, expression->key, reading);
		}
	}
	if (!out->found.length)
		buffer_printf(&out->found, "%s matching name",
			      out->truth == TRUTH_YES ? "a" : "no");
	if (out->truth != TRUTH_YES)
		buffer_printf(&out->cause, "%s needs %s; found %s", feature->name,
			      out->expected.text, out->found.text);
}

struct explanation check_explain(const struct check *check, const struct scope *scope)
{
	struct outcome outcome = check_evaluate(check, scope);
	struct explanation out = {};

	switch (check->kind) {
	case CHECK_MODULE:
		out = (struct explanation){ outcome.truth, "module", check->module.name };
		explain_module(&out, &check->module, scope->facts);
		break;
	case CHECK_DEVICE:
		out = (struct explanation){ outcome.truth, "device", check->device.subsystem };
		explain_devices(&out, &check->device, scope->facts, outcome.count);
		break;
	case CHECK_PATH:
		out = (struct explanation){ outcome.truth, "path", check->path };
		explain_path(&out, check->path, scope->facts);
		break;
	case CHECK_FEATURE:
		out = (struct explanation){ outcome.truth, "feature",
					    check->feature.feature->name };
		explain_feature(&out, &check->feature, scope, outcome.count);
		break;
	}
	return out;
}

void explanation_clear(struct explanation *explanation)
{
	buffer_clear(&explanation->expected);
	buffer_clear(&explanation->found);
	buffer_clear(&explanation->cause);
}

/* Adds the cause of the first check that gives the branch this truth. */
static void blame_branch(struct buffer *out, const struct rule *rule, unsigned branch,
			 enum truth truth, const struct scope *scope)
{
	if (branch_evaluate(rule, branch, scope).truth != truth)
		return;
	FOREACH(check, rule->checks) {
		if (check->branch != branch)
			continue;

		CLEANUP(explanation_clear)
		struct explanation explanation = check_explain(check, scope);

		if (explanation.truth == truth && explanation.cause.length) {
			buffer_separate(out, "; ");
			buffer_printf(out, "%s", explanation.cause.text);
			return;
		}
	}
}

char *rule_explain(const struct rule *rule, enum truth truth, const struct scope *scope)
{
	struct buffer out = {};

	if (rule->unsupported)
		return xstrdup(rule->unsupported);

	blame_branch(&out, rule, 0, truth, scope);
	if (!out.length)
		for (unsigned branch = 1; branch <= rule->branches; branch++)
			blame_branch(&out, rule, branch, truth, scope);
	if (!out.length && truth == TRUTH_UNKNOWN)
		buffer_printf(&out, "the value of one of its labels could not be read");
	return buffer_take(&out);
}
