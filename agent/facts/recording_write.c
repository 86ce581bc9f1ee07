#include "base/json.h"
#include "facts/recording.h"

const struct recorded_values recorded_values[] = {
	{ "kernelVersion", SET_KERNEL_VERSION },
	{ "kernelConfig", SET_KERNEL_CONFIG },
	{ "osRelease", SET_OS_RELEASE },
	{ "paths", SET_PATHS },
};

static json_object *member_object(json_object *object, const char *key)
{
	json_object *member = json_member(object, key);

	return member ? member : json_set_object(object, key);
}

/* What is known goes under the key, and what is not under the key with "Errors" added. */
static void write_reading(json_object *object, const char *key, const char *name,
			  const struct strv *values, const char *cause)
{
	AUTO_FREE char *errors_key = xasprintf("%sErrors", key);

	if (cause)
		json_set_string(member_object(object, errors_key), name, cause);
	else if (values->count > 1)
		json_set_strv(member_object(object, key), name, values);
	else if (values->count)
		json_set_string(member_object(object, key), name, values->items[0]);
	else
		json_set(member_object(object, key), name, NULL);
}

static void write_readings(json_object *object, const char *key, const struct readings *readings)
{
	FOREACH(reading, *readings)
		write_reading(object, key, reading->name, &reading->values, reading->doubt.cause);
}

static void write_list(json_object *object, const char *key, const struct strv *list)
{
	if (list->count)
		json_set_strv(object, key, list);
}

/* All but the one that has had a key of its own since the first release. */
static void write_findings(json_object *object, const struct instance *instance, const char *but)
{
	FOREACH(reading, instance->readings[PLACE_FINDING])
		if (!text_equal(reading->name, but))
			write_reading(object, "findings", reading->name, &reading->values,
				      reading->doubt.cause);
}

static void write_property(json_object *object, const struct instance *instance, const char *name)
{
	json_set_optional(object, name, instance_property(instance, name));
}

static void write_unknown_properties(json_object *object, const struct instance *instance)
{
	FOREACH(reading, instance->readings[PLACE_PROPERTY])
		if (reading->doubt.cause)
			write_reading(object, "properties", reading->name, &reading->values,
				      reading->doubt.cause);
}

static void write_module(json_object *object, const struct instance *module)
{
	const char *if_unlisted = module->doubt.cause ? "unknown" : MODULE_ABSENT;

	json_set_string(object, "state",
			text_or(instance_property(module, MODULE_STATE), if_unlisted));
	json_set_optional(object, "file", instance_get(module, PLACE_FINDING, MODULE_FILE));
	json_set_optional(object, "error", module->doubt.cause);
	write_property(object, module, MODULE_VERSION);
	if (text_equal(instance_property(module, MODULE_STATE), MODULE_BUILTIN))
		json_set_string(object, MODULE_LISTED_AS,
				text_or(instance_property(module, MODULE_LISTED_AS), ""));
	write_unknown_properties(object, module);
	write_readings(object, "parameters", &module->readings[PLACE_ATTRIBUTE]);
	write_findings(object, module, MODULE_FILE);
}

static void write_device(json_object *object, const struct instance *device)
{
	json_set_string(object, "name", device->name);
	json_set_optional(object, "error", device->doubt.cause);
	write_property(object, device, DEVICE_SYSPATH);
	write_property(object, device, DEVICE_TYPE);
	write_property(object, device, DEVICE_VENDOR);
	write_property(object, device, DEVICE_ID);
	write_list(object, "classes", instance_values(device, PLACE_PROPERTY, DEVICE_CLASS));
	write_list(object, "drivers", instance_values(device, PLACE_PROPERTY, DEVICE_DRIVER));
	write_property(object, device, DEVICE_SRIOV);
	if (instance_property(device, DEVICE_VIRTUAL))
		json_set_bool(object, "virtual", true);
	write_unknown_properties(object, device);
	write_readings(object, "attributes", &device->readings[PLACE_ATTRIBUTE]);
	write_list(object, "claimants", instance_values(device, PLACE_FINDING, DEVICE_CLAIMANTS));
	write_findings(object, device, DEVICE_CLAIMANTS);
}

static const char *why_incomplete(const struct fact_set *set)
{
	return set->complete ? NULL : text_or(set->doubt.cause, NOT_RECORDED);
}

static void write_modules(json_object *root, const struct fact_set *set)
{
	json_set_optional(root, "modulesError", why_incomplete(set));

	json_object *modules = json_set_object(root, "modules");

	FOREACH(module, set->instances)
		write_module(json_set_object(modules, (*module)->name), *module);
}

static void write_subsystem(json_object *subsystem, const struct fact_set *set)
{
	json_object *devices = json_set_array(subsystem, "devices");

	json_set_optional(subsystem, "error", why_incomplete(set));
	FOREACH(device, set->instances)
		write_device(json_append_object(devices), *device);
}

static void write_values(json_object *root, const char *key, const struct fact_set *set)
{
	AUTO_FREE char *findings_key = xasprintf("%sFindings", key);

	if (set->complete || set->doubt.cause)
		write_reading(root, key, "*", &(struct strv){}, why_incomplete(set));
	FOREACH(item, set->instances) {
		const struct instance *instance = *item;

		write_reading(root, key, instance->name,
			      instance_values(instance, PLACE_PROPERTY, VALUE),
			      instance->doubt.cause);
		if (instance->readings[PLACE_FINDING].count)
			write_findings(
				json_set_object(member_object(root, findings_key), instance->name),
				instance, NULL);
	}
}

static void write_other_set(json_object *object, const struct fact_set *set)
{
	json_set_optional(object, "error", why_incomplete(set));

	json_object *instances = json_set_object(object, "instances");

	FOREACH(item, set->instances) {
		json_object *instance = json_set_object(instances, (*item)->name);

		json_set_optional(instance, "error", (*item)->doubt.cause);
		write_readings(instance, "properties", &(*item)->readings[PLACE_PROPERTY]);
		write_readings(instance, "findings", &(*item)->readings[PLACE_FINDING]);
		write_readings(instance, "attributes", &(*item)->readings[PLACE_ATTRIBUTE]);
	}
}

static const char *own_key_of(const struct fact_set *set)
{
	for (size_t i = 0; i < ARRAY_SIZE(recorded_values); i++)
		if (text_equal(set->name, recorded_values[i].set))
			return recorded_values[i].key;
	return NULL;
}

static void write_set(json_object *root, const struct fact_set *set)
{
	const char *subsystem = device_set_subsystem(set->name);

	if (subsystem)
		write_subsystem(json_set_object(member_object(root, "subsystems"), subsystem), set);
	else if (text_equal(set->name, SET_MODULES))
		write_modules(root, set);
	else if (own_key_of(set))
		write_values(root, own_key_of(set), set);
	else
		write_other_set(json_set_object(member_object(root, "sets"), set->name), set);
}

char *recording_write(const struct facts *facts)
{
	CLEANUP(json_putp) json_object *root = json_new_object();

	json_set(root, "format", must(json_object_new_int(RECORDING_FORMAT)));
	json_set_string(root, "agent", VERSION);
	FOREACH(set, facts->sets)
		write_set(root, set);
	member_object(root, "subsystems");
	return xstrdup(json_text(root, true));
}
