#include "facts/facts.h"

const char *const module_state_names[] = {
	[MODULE_ABSENT] = "absent",
	[MODULE_COMING] = "coming",
	[MODULE_GOING] = "going",
	[MODULE_LIVE] = "live",
	[MODULE_BUILTIN] = "built-in",
	[MODULE_UNKNOWN] = "unknown",
	NULL,
};

const char *const module_file_names[] = {
	[MODULE_FILE_UNCHECKED] = "unchecked",
	[MODULE_FILE_MISSING] = "missing",
	[MODULE_FILE_INSTALLED] = "installed",
	[MODULE_FILE_BLACKLISTED] = "blacklisted",
	NULL,
};

bool is_glob(const char *name)
{
	return strpbrk(name, "*?[");
}

struct reading readings_get(const struct readings *readings, const char *name)
{
	const struct strpair *found = VECTOR_FIND(readings->values, name);
	const char *error = strmap_get(&readings->errors, name);

	if (error)
		return (struct reading){ .error = error };
	if (found)
		return (struct reading){ .value = found->value };
	if (strmap_has(&readings->values, "*"))
		return (struct reading){};
	return (struct reading){ .error = text_or(strmap_get(&readings->errors, "*"),
						  NOT_RECORDED) };
}

void readings_clear(struct readings *readings)
{
	strmap_clear(&readings->values);
	strmap_clear(&readings->errors);
}

const struct module_fact *facts_module(const struct facts *facts, const char *name)
{
	static const struct module_fact absent = { .state = MODULE_ABSENT };
	static const struct module_fact unknown = { .state = MODULE_UNKNOWN };
	const struct module_fact *module = VECTOR_FIND(facts->modules, name);

	if (module)
		return module;
	return facts->modules_complete ? &absent : &unknown;
}

bool module_is_present(const struct module_fact *module)
{
	return module->state == MODULE_LIVE || module->state == MODULE_BUILTIN;
}

struct module_fact *facts_add_module(struct facts *facts, const char *name)
{
	return VECTOR_FIND_OR_ADD(facts->modules, name);
}

struct bus_fact *facts_add_bus(struct facts *facts, const char *subsystem)
{
	return VECTOR_FIND_OR_ADD(facts->buses, subsystem);
}

int compare_devices(const void *a, const void *b)
{
	const struct device_fact *x = *(struct device_fact *const *)a;
	const struct device_fact *y = *(struct device_fact *const *)b;
	int order = strcmp(text_or(x->vendor, ""), text_or(y->vendor, ""));

	if (!order)
		order = strcmp(text_or(x->device, ""), text_or(y->device, ""));
	return order ? order : strcmp(text_or(x->name, ""), text_or(y->name, ""));
}

void device_fact_free(struct device_fact *device)
{
	free(device->name);
	free(device->syspath);
	free(device->devtype);
	free(device->vendor);
	free(device->device);
	free(device->sriov);
	strv_clear(&device->classes);
	strv_clear(&device->drivers);
	strv_clear(&device->claimants);
	readings_clear(&device->attributes);
	free(device);
}

void bus_fact_clear(struct bus_fact *bus)
{
	FOREACH(device, bus->devices)
		device_fact_free(*device);
	free(bus->devices.items);
	free(bus->subsystem);
	free(bus->error);
	*bus = (struct bus_fact){};
}

void facts_clear_modules(struct facts *facts)
{
	FOREACH(module, facts->modules) {
		free(module->name);
		free(module->error);
		free(module->version);
		readings_clear(&module->parameters);
	}
	free(TAKE(facts->modules.items));
	free(TAKE(facts->modules_error));
	facts->modules.count = 0;
	facts->modules_complete = false;
}

static void facts_clear_buses(struct facts *facts)
{
	FOREACH(bus, facts->buses)
		bus_fact_clear(bus);
	free(TAKE(facts->buses.items));
	facts->buses.count = 0;
}

void facts_clear(struct facts *facts)
{
	facts_clear_modules(facts);
	facts_clear_buses(facts);
	readings_clear(&facts->paths);
	strmap_clear(&facts->polled_paths);
	readings_clear(&facts->kernel_version);
	readings_clear(&facts->kernel_config);
	readings_clear(&facts->os_release);
}
