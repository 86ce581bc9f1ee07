#include "decide/feature.h"

static const struct element pci_elements[] = {
	{ "class" },
	{ "vendor" },
	{ "device" },
	{ "subsystem_vendor", "subsystem_vendor" },
	{ "subsystem_device", "subsystem_device" },
	{ "sriov_totalvfs", "sriov_totalvfs" },
	{ "iommu_group/type", "iommu_group/type" },
	{ "iommu/intel-iommu/version", "iommu/intel-iommu/version" },
	{},
};

static const struct element usb_elements[] = {
	{ "class" }, { "vendor" }, { "device" }, { "serial", "serial" }, {},
};

static const struct element network_elements[] = {
	{ "name" },
	{ "operstate", "operstate", true },
	{ "speed", "speed", true },
	{ "mtu", "mtu", true },
	{ "sriov_numvfs", "device/sriov_numvfs", true },
	{ "sriov_totalvfs", "device/sriov_totalvfs" },
	{},
};

static const struct element block_elements[] = {
	{ "name" },
	{ "dax", "queue/dax" },
	{ "rotational", "queue/rotational", true },
	{ "nr_zones", "queue/nr_zones" },
	{ "zoned", "queue/zoned" },
	{},
};

static const struct feature features[] = {
	{ "pci.device", FEATURE_PCI, FACT_DEVICES, "pci", pci_elements },
	{ "usb.device", FEATURE_USB, FACT_DEVICES, "usb", usb_elements },
	{ "network.device", FEATURE_NETWORK, FACT_DEVICES, "net", network_elements },
	{ "storage.block", FEATURE_BLOCK, FACT_DEVICES, "block", block_elements },
	{ "kernel.loadedmodule", FEATURE_LOADED_MODULE, FACT_MODULES },
	{ "kernel.enabledmodule", FEATURE_ENABLED_MODULE, FACT_MODULES },
	{ "kernel.version", FEATURE_KERNEL_VERSION, FACT_KERNEL },
	{ "kernel.config", FEATURE_KERNEL_CONFIG, FACT_KERNEL },
	{ "system.osrelease", FEATURE_OS_RELEASE, FACT_KERNEL },
	{ "rule.matched", FEATURE_RULE_MATCHED, FACT_ALL },
};

const struct feature *feature_find(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(features); i++)
		if (strcasecmp(features[i].name, name) == 0)
			return &features[i];
	return NULL;
}

static const struct element *feature_element(const struct feature *feature, const char *name)
{
	for (const struct element *element = feature->elements; element->name; element++)
		if (text_equal(element->name, name))
			return element;
	return NULL;
}

const struct feature *feature_of_reference(const char *reference, const char **element)
{
	for (size_t i = 0; i < ARRAY_SIZE(features) && *reference == '@'; i++) {
		size_t length = strlen(features[i].name);

		if (features[i].id >= FEATURE_KERNEL_VERSION &&
		    strncasecmp(reference + 1, features[i].name, length) == 0 &&
		    reference[length + 1] == '.') {
			*element = reference + length + 2;
			return &features[i];
		}
	}
	return NULL;
}

/* Not for modules or devices. */
static const struct readings *value_set(const struct feature *feature, const struct scope *scope)
{
	switch (feature->id) {
	case FEATURE_KERNEL_VERSION:
		return &scope->facts->kernel_version;
	case FEATURE_KERNEL_CONFIG:
		return &scope->facts->kernel_config;
	case FEATURE_OS_RELEASE:
		return &scope->facts->os_release;
	default:
		return &scope->matched;
	}
}

static struct reading read_module(const struct feature *feature, const struct module_fact *module)
{
	if (module->state == MODULE_UNKNOWN)
		return (struct reading){ .error = text_or(module->error, NOT_RECORDED) };
	if (module->state == MODULE_LIVE ||
	    (module->state == MODULE_BUILTIN && feature->id == FEATURE_ENABLED_MODULE))
		return (struct reading){ .value = "" };
	return (struct reading){};
}

struct reading feature_read(const struct feature *feature, const char *element,
			    const struct scope *scope)
{
	if (feature->uses == FACT_MODULES)
		return read_module(feature, facts_module(scope->facts, element));
	return readings_get(value_set(feature, scope), element);
}

static enum truth holds_for(const struct expression *expression, struct reading reading)
{
	return reading.error ? TRUTH_UNKNOWN
			     : truth_of(expression_holds(expression, reading.value));
}

/* What one element adds to a matchName: it must exist, and its name must match. */
static enum truth name_holds(const struct feature_check *check, const char *name,
			     struct reading reading)
{
	if (!expression_holds(check->name.items, name))
		return TRUTH_NO;
	return reading.error ? TRUTH_UNKNOWN : truth_of(reading.value);
}

static enum truth any_name_holds(const struct feature_check *check, const struct scope *scope)
{
	if (check->feature->uses == FACT_MODULES) {
		enum truth truth = scope->facts->modules_complete ? TRUTH_NO : TRUTH_UNKNOWN;

		FOREACH(module, scope->facts->modules)
			truth = truth_or(truth, name_holds(check, module->name,
							   read_module(check->feature, module)));
		return truth;
	}

	const struct readings *set = value_set(check->feature, scope);
	enum truth truth = strmap_has(&set->values, "*") ? TRUTH_NO : TRUTH_UNKNOWN;

	FOREACH(pair, set->values)
		truth = truth_or(truth, name_holds(check, pair->key, readings_get(set, pair->key)));
	FOREACH(pair, set->errors)
		truth = truth_or(truth, name_holds(check, pair->key, readings_get(set, pair->key)));
	return truth;
}

static enum truth evaluate_set(const struct feature_check *check, const struct scope *scope)
{
	const struct readings *set = value_set(check->feature, scope);
	enum truth truth = check->name.count ? any_name_holds(check, scope) : TRUTH_YES;

	/* A feature that the machine lacks matches nothing, not even DoesNotExist. */
	if (check->feature->uses == FACT_KERNEL && set->values.count == 1 &&
	    strmap_has(&set->values, "*"))
		return TRUTH_NO;
	FOREACH(expression, check->expressions)
		truth = truth_and(truth,
				  holds_for(expression,
					    feature_read(check->feature, expression->key, scope)));
	return truth;
}

/* A USB device without a class of its own counts once for each of its interfaces' classes. */
struct instance {
	const struct device_fact *device;
	char class[5];
};

static struct reading read_element(const struct element *element, const struct instance *instance)
{
	const struct device_fact *device = instance->device;

	if (!element)
		return (struct reading){};
	if (element->attribute) {
		struct reading reading = readings_get(&device->attributes, element->attribute);

		if (reading.value && text_starts_with(element->name, "subsystem_") &&
		    text_starts_with(reading.value, "0x"))
			reading.value += 2;
		return reading;
	}
	if (text_equal(element->name, "class"))
		return (struct reading){ .value = instance->class };
	if (text_equal(element->name, "vendor"))
		return (struct reading){ .value = device->vendor };
	return (struct reading){ .value = text_equal(element->name, "name") ? device->name
									    : device->device };
}

struct tally {
	enum truth expressions, name;
	struct outcome outcome;
};

static void tally_instance(struct tally *tally, const struct feature_check *check,
			   const struct instance *instance)
{
	enum truth steady = TRUTH_YES, all = TRUTH_YES;
	bool changes_silently = false;

	FOREACH(expression, check->expressions) {
		const struct element *element = feature_element(check->feature, expression->key);
		enum truth truth = holds_for(expression, read_element(element, instance));

		all = truth_and(all, truth);
		if (element && element->changes_silently)
			changes_silently = true;
		else
			steady = truth_and(steady, truth);
	}
	for (const struct element *element = check->feature->elements;
	     element->name && check->name.count; element++) {
		tally->name = truth_or(tally->name, name_holds(check, element->name,
							       read_element(element, instance)));
		if (element->changes_silently && expression_holds(check->name.items, element->name))
			tally->outcome.polled = FACT_DEVICES;
	}

	tally->expressions = truth_or(tally->expressions, all);
	tally->outcome.count += all == TRUTH_YES;
	if (changes_silently && steady != TRUTH_NO)
		tally->outcome.polled = FACT_DEVICES;
}

static void tally_device(struct tally *tally, const struct feature_check *check,
			 const struct device_fact *device)
{
	const struct strv *classes = &device->classes;
	bool usb = check->feature->id == FEATURE_USB;
	bool per_interface = usb && classes->count && text_starts_with(classes->items[0], "00");
	size_t end = per_interface ? classes->count : 1;

	if (check->feature->id == FEATURE_NETWORK && device->is_virtual)
		return;
	for (size_t i = per_interface; i < end; i++) {
		struct instance instance = { .device = device };

		if (i < classes->count)
			memcpy(instance.class, classes->items[i],
			       strnlen(classes->items[i], usb ? 2 : 4));
		tally_instance(tally, check, &instance);
	}
}

struct outcome feature_check_evaluate(const struct feature_check *check, const struct scope *scope)
{
	if (!check->feature->subsystem)
		return (struct outcome){ .truth = evaluate_set(check, scope) };

	const struct bus_fact *bus = VECTOR_FIND(scope->facts->buses, check->feature->subsystem);

	if (!bus || bus->error)
		return (struct outcome){ .truth = TRUTH_UNKNOWN };

	CLEANUP(candidates_clear) struct candidates candidates = candidates_find(&check->scan, bus);
	struct tally tally = { truth_of(!check->has_expressions), truth_of(!check->name.count) };

	FOREACH(device, candidates)
		tally_device(&tally, check, *device);
	tally.outcome.truth = truth_and(tally.expressions, tally.name);
	return tally.outcome;
}

void feature_check_prepare(struct feature_check *check)
{
	const struct feature *feature = check->feature;
	struct device_check *scan = &check->scan;

	if (!feature->subsystem)
		return;
	scan->subsystem = xstrdup(feature->subsystem);
	if (feature->id == FEATURE_BLOCK)
		strv_add(&scan->devtypes, "disk");

	for (const struct element *element = feature->elements; element->name; element++) {
		bool named = check->name.count;

		FOREACH(expression, check->expressions) {
			if (!text_equal(expression->key, element->name))
				continue;
			named = true;
			/* matchName looks at every device, so then no ID narrows the search. */
			if (expression->operation != OP_IN || check->name.count)
				continue;
			FOREACH(value, expression->values) {
				if (text_equal(element->name, "vendor"))
					strv_add_unique(&scan->vendors, *value);
				else if (text_equal(element->name, "device"))
					strv_add_unique(&scan->devices, *value);
			}
		}
		if (named && element->attribute)
			VECTOR_PUSH(scan->attributes)->name = xstrdup(element->attribute);
	}
}
