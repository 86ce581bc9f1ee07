#include "facts/recording.h"

#include "base/json.h"
#include "rules/checks.h"

#define FORMAT 1
#define MAX_ITEMS 20000

static void write_readings(json_object *object, const char *key, const struct readings *readings)
{
	AUTO_FREE char *errors_key = xasprintf("%sErrors", key);

	if (readings->values.count)
		json_set_strmap(object, key, &readings->values);
	if (readings->errors.count)
		json_set_strmap(object, errors_key, &readings->errors);
}

static void write_list(json_object *object, const char *key, const struct strv *list)
{
	if (list->count)
		json_set_strv(object, key, list);
}

static void write_module(json_object *object, const struct module_fact *module)
{
	json_set_string(object, "state", module_state_names[module->state]);
	json_set_optional(object, "file", module->file ? module_file_names[module->file] : NULL);
	json_set_optional(object, "error", module->error);
	json_set_optional(object, "version", module->version);
	write_readings(object, "parameters", &module->parameters);
}

static void write_device(json_object *object, const struct device_fact *device)
{
	json_set_string(object, "name", device->name);
	json_set_optional(object, "syspath", device->syspath);
	json_set_optional(object, "devtype", device->devtype);
	json_set_optional(object, "vendor", device->vendor);
	json_set_optional(object, "device", device->device);
	write_list(object, "classes", &device->classes);
	write_list(object, "drivers", &device->drivers);
	json_set_optional(object, "sriov", device->sriov);
	if (device->is_virtual)
		json_set_bool(object, "virtual", true);
	write_readings(object, "attributes", &device->attributes);
	write_list(object, "claimants", &device->claimants);
}

char *recording_write(const struct facts *facts)
{
	CLEANUP(json_putp) json_object *root = json_new_object();

	json_set(root, "format", must(json_object_new_int(FORMAT)));
	json_set_string(root, "agent", VERSION);
	write_readings(root, "kernelVersion", &facts->kernel_version);
	write_readings(root, "kernelConfig", &facts->kernel_config);
	write_readings(root, "osRelease", &facts->os_release);
	write_readings(root, "paths", &facts->paths);
	json_set_optional(root, "modulesError", facts->modules_error);

	json_object *modules = json_set_object(root, "modules");
	json_object *subsystems = json_set_object(root, "subsystems");

	FOREACH(module, facts->modules)
		write_module(json_set_object(modules, module->name), module);
	FOREACH(bus, facts->buses) {
		json_object *subsystem = json_set_object(subsystems, bus->subsystem);
		json_object *devices = json_set_array(subsystem, "devices");

		json_set_optional(subsystem, "error", bus->error);
		FOREACH(device, bus->devices)
			write_device(json_append_object(devices), *device);
	}
	return xstrdup(json_text(root, true));
}

static char *read_optional(struct problems *problems, const struct tree_node *map, const char *key)
{
	const struct tree_node *node = tree_get(map, key);

	return node && !node->is_null ? xstrdup(read_scalar(problems, node, key)) : NULL;
}

static void read_strmap(struct problems *problems, const struct tree_node *map, const char *key,
			struct strmap *values)
{
	struct tree_entries entries = read_map(problems, tree_get(map, key), key, MAX_ITEMS);

	FOREACH(entry, entries)
		strmap_set(values, entry->key->text,
			   entry->value->is_null ? NULL : read_scalar(problems, entry->value, key));
}

static void read_readings(struct problems *problems, const struct tree_node *map, const char *key,
			  struct readings *readings)
{
	AUTO_FREE char *errors_key = xasprintf("%sErrors", key);

	read_strmap(problems, map, key, &readings->values);
	read_strmap(problems, map, errors_key, &readings->errors);
}

static void read_module(struct problems *problems, const struct tree_entry *entry,
			struct facts *facts)
{
	const struct tree_node *node = entry->value;
	AUTO_FREE char *name = text_replace(xstrdup(entry->key->text), '-', '_');

	if (!read_keys(
		    problems, node, "a module",
		    KEYS("state", "file", "error", "version", "parameters", "parametersErrors")) ||
	    !read_required(problems, node, "state"))
		return;

	struct module_fact *module = facts_add_module(facts, name);
	int state = read_choice(problems, tree_get(node, "state"), "state", module_state_names);
	int file = tree_get(node, "file") ? read_choice(problems, tree_get(node, "file"), "file",
							module_file_names)
					  : 0;

	module->state = state < 0 ? MODULE_UNKNOWN : (enum module_state)state;
	module->file = file < 0 ? MODULE_FILE_UNCHECKED : (enum module_file)file;
	text_assign(&module->error, read_optional(problems, node, "error"));
	text_assign(&module->version, read_optional(problems, node, "version"));
	read_readings(problems, node, "parameters", &module->parameters);
}

static void read_texts(struct problems *problems, const struct tree_node *map, const char *key,
		       struct strv *texts)
{
	struct tree_entries items = read_list(problems, tree_get(map, key), key, MAX_ENTRIES);

	FOREACH(item, items)
		strv_add(texts, text_or(read_scalar(problems, item->value, key), ""));
}

/* A recording may be typed by hand, with IDs as sysfs or lspci shows them. */
static char *read_hex(struct problems *problems, const struct tree_node *node, const char *key)
{
	const char *text = node && !node->is_null ? read_scalar(problems, node, key) : NULL;
	char *hex = text ? hex_from(text) : NULL;

	if (text && !hex)
		problem_error(problems, node, "%s \"%s\" must be hexadecimal", key, text);
	return hex;
}

static void read_classes(struct problems *problems, const struct tree_node *node,
			 struct strv *classes)
{
	struct tree_entries items = read_list(problems, node, "classes", MAX_ENTRIES);

	FOREACH(item, items) {
		char *code = read_hex(problems, item->value, "class");

		if (code)
			strv_take(classes, code);
	}
}

static void read_device(struct problems *problems, const struct tree_node *node,
			struct bus_fact *bus)
{
	if (!read_keys(problems, node, "a device",
		       KEYS("name", "syspath", "devtype", "vendor", "device", "classes", "drivers",
			    "sriov", "virtual", "attributes", "attributesErrors", "claimants")) ||
	    !read_required(problems, node, "name"))
		return;

	struct device_fact *device = xcalloc(sizeof(*device));

	device->name = xstrdup(tree_get(node, "name")->text);
	device->syspath = read_optional(problems, node, "syspath");
	device->devtype = read_optional(problems, node, "devtype");
	device->vendor = read_hex(problems, tree_get(node, "vendor"), "vendor");
	device->device = read_hex(problems, tree_get(node, "device"), "device");
	device->sriov = read_optional(problems, node, "sriov");
	device->is_virtual = read_bool(problems, tree_get(node, "virtual"), "virtual", false);
	read_classes(problems, tree_get(node, "classes"), &device->classes);
	read_texts(problems, node, "drivers", &device->drivers);
	read_texts(problems, node, "claimants", &device->claimants);
	read_readings(problems, node, "attributes", &device->attributes);
	*VECTOR_PUSH(bus->devices) = device;
}

static void read_subsystem(struct problems *problems, const struct tree_entry *entry,
			   struct facts *facts)
{
	if (!read_keys(problems, entry->value, "a subsystem", KEYS("devices", "error")))
		return;

	struct bus_fact *bus = facts_add_bus(facts, entry->key->text);
	struct tree_entries devices =
		read_list(problems, tree_get(entry->value, "devices"), "devices", MAX_ITEMS);

	bus->error = read_optional(problems, entry->value, "error");
	FOREACH(device, devices)
		read_device(problems, device->value, bus);
	VECTOR_SORT(bus->devices, compare_devices);
}

static void read_root(struct problems *problems, const struct tree_node *root, struct facts *facts)
{
	struct tree_entries modules =
		read_map(problems, tree_get(root, "modules"), "modules", MAX_ITEMS);
	struct tree_entries subsystems =
		read_map(problems, tree_get(root, "subsystems"), "subsystems", MAX_ENTRIES);

	read_keys(problems, root, "recorded facts",
		  KEYS("format", "agent", "kernelVersion", "kernelVersionErrors", "kernelConfig",
		       "kernelConfigErrors", "osRelease", "osReleaseErrors", "paths", "pathsErrors",
		       "modules", "modulesError", "subsystems"));
	read_readings(problems, root, "kernelVersion", &facts->kernel_version);
	read_readings(problems, root, "kernelConfig", &facts->kernel_config);
	read_readings(problems, root, "osRelease", &facts->os_release);
	read_readings(problems, root, "paths", &facts->paths);
	facts->modules_error = read_optional(problems, root, "modulesError");
	facts->modules_complete = tree_get(root, "modules") && !facts->modules_error;
	FOREACH(module, modules)
		read_module(problems, module, facts);
	FOREACH(subsystem, subsystems)
		read_subsystem(problems, subsystem, facts);
}

void recording_read(const char *text, size_t length, struct facts *facts, struct problems *problems)
{
	CLEANUP(tree_clear) struct tree tree = {};
	long long format = 0;

	if (!tree_parse_large(&tree, text, length, problems))
		return;

	const struct tree_node *root = tree.documents.count == 1 ? tree.documents.items[0] : NULL;

	if (!text_to_integer(text_or(tree_get_text(root, "format"), ""), &format))
		problem_error(problems, root,
			      "not the output of `driverlabel facts`: expected one object with a "
			      "\"format\"");
	else if (format != FORMAT)
		problem_error(problems, tree_get(root, "format"),
			      "format %lld needs a newer driverlabel; this one reads format %d",
			      format, FORMAT);
	else
		read_root(problems, root, facts);
}
