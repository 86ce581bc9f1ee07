#include "facts/wants.h"

#include "decide/feature.h"

struct wanted_module *wants_add_module(struct wants *wants, const char *name)
{
	return VECTOR_FIND_OR_ADD(wants->modules, name);
}

static struct wanted_bus *want_bus(struct wants *wants, const char *subsystem)
{
	return VECTOR_FIND_OR_ADD(wants->buses, subsystem);
}

static void want_devices(struct wants *wants, const struct device_check *check)
{
	struct wanted_bus *bus = want_bus(wants, check->subsystem);

	*VECTOR_PUSH(bus->checks) = check;
}

/* With no name, every element of the feature. */
static void want_element(struct wants *wants, const struct feature *feature, const char *name)
{
	if (feature->uses == FACT_MODULES && name)
		wants_add_module(wants, name);
	wants->all_modules |= feature->uses == FACT_MODULES && !name;
	wants->kernel_version |= feature->id == FEATURE_KERNEL_VERSION;
	wants->os_release |= feature->id == FEATURE_OS_RELEASE;
	if (feature->id == FEATURE_KERNEL_CONFIG)
		strmap_set(&wants->kernel_config, text_or(name, "*"), NULL);
}

static void want_check(struct wants *wants, const struct check *check)
{
	struct wanted_module *module;

	switch (check->kind) {
	case CHECK_MODULE:
		module = wants_add_module(wants, check->module.name);
		FOREACH(parameter, check->module.parameters)
			strv_add_unique(&module->parameters, parameter->name);
		break;
	case CHECK_DEVICE:
		want_devices(wants, &check->device);
		break;
	case CHECK_PATH:
		strmap_set(&wants->paths, check->path, NULL);
		break;
	case CHECK_FEATURE:
		if (check->feature.scan.subsystem)
			want_devices(wants, &check->feature.scan);
		if (check->feature.name.count)
			want_element(wants, check->feature.feature, NULL);
		FOREACH(expression, check->feature.expressions)
			want_element(wants, check->feature.feature, expression->key);
		break;
	}
}

static void wants_add_rule(struct wants *wants, const struct rule *rule)
{
	if (rule->unsupported)
		return;
	FOREACH(check, rule->checks)
		want_check(wants, check);
	FOREACH(label, rule->labels) {
		const char *element;
		const struct feature *feature = feature_of_reference(label->value, &element);

		if (feature)
			want_element(wants, feature, element);
	}
}

void wants_add_ruleset(struct wants *wants, const struct ruleset *ruleset)
{
	FOREACH(rule, ruleset->rules)
		wants_add_rule(wants, rule);
}

void wants_add_survey(struct wants *wants)
{
	static const char *const subsystems[] = { "accel", "block", "drm", "infiniband",
						  "net",   "nvme",  "pci", "usb" };

	for (size_t i = 0; i < ARRAY_SIZE(subsystems); i++)
		want_bus(wants, subsystems[i]);
	wants->recording = wants->all_modules = wants->kernel_version = wants->os_release = true;
}

void wants_clear(struct wants *wants)
{
	FOREACH(module, wants->modules) {
		free(module->name);
		strv_clear(&module->parameters);
	}
	FOREACH(bus, wants->buses) {
		free(bus->subsystem);
		free(bus->checks.items);
	}
	free(wants->modules.items);
	free(wants->buses.items);
	strmap_clear(&wants->paths);
	strmap_clear(&wants->kernel_config);
	*wants = (struct wants){};
}
