#include "probes/device_read.h"

#include <errno.h>
#include <fcntl.h>

#include "base/file.h"
#include "probes/hardware.h"
#include "probes/health.h"
#include "probes/module_index.h"
#include "probes/sysfs.h"

static char *distrust_sysfs(void)
{
	char *distrust = sysfs_distrust("/sys/devices");

	if (!distrust)
		distrust = sysfs_distrust("/sys/bus");
	return distrust ? distrust : sysfs_distrust("/sys/class");
}

/* Only the names: libudev's enumeration would let one locked device hold up all the others. */
void device_list(const struct inquiry *inquiry, struct fact_set *set)
{
	const char *subsystem = device_set_subsystem(inquiry->set);
	AUTO_FREE char *directory = subsystem_directory(subsystem);
	AUTO_FREE char *distrust = distrust_sysfs();
	CLEANUP(strv_clear) struct strv entries = {};
	int err = directory_list(AT_FDCWD, directory, &entries);

	if (distrust) {
		fact_set_fail(set, "%s", distrust);
		return;
	}
	if (err && err != -ENOENT)
		fact_set_fail(set, "%s: %s", directory, strerror(-err));
	FOREACH(entry, entries) {
		AUTO_FREE char *name = device_name_from(*entry);
		bool is_usb_interface = text_equal(subsystem, "usb") && strchr(name, ':');

		if (!is_usb_interface)
			fact_set_put_value(set, name, NULL);
	}
}

/* A driver's link appears before its probe has run, and a probe that fails sends no event. */
static void doubt_new_drivers(const struct inquiry *inquiry, struct instance *device)
{
	struct reading *drivers = VECTOR_FIND(device->readings[PLACE_PROPERTY], DEVICE_DRIVER);
	const struct strv *proven =
		instance_values(inquiry->previous, PLACE_PROPERTY, DEVICE_DRIVER);

	if (!drivers || !subsystem_is_bus(device_set_subsystem(inquiry->set)))
		return;
	FOREACH(driver, drivers->values)
		if (!strv_contains(proven, *driver))
			doubt_set(&drivers->doubt, "its driver's probe may not have ended", true);
}

bool device_describe(const struct inquiry *inquiry, struct instance *device)
{
	struct readings *properties = &device->readings[PLACE_PROPERTY];
	int err = hardware_describe(device_set_subsystem(inquiry->set), device->name, properties);

	if (!err) {
		doubt_new_drivers(inquiry, device);
		return true;
	}
	readings_clear(properties);
	device->doubt.cause = err == -ENODEV ? distrust_sysfs() : xstrdup(strerror(-err));
	return device->doubt.cause;
}

/*
 * A probe holds the device's lock. Every kernel takes that lock to show the first two of these
 * files, which only some devices have, and older kernels take it for the others too.
 */
static void wait_for_probe(const char *syspath)
{
	static const char *const files[] = { "sriov_numvfs", "bConfigurationValue",
					     "driver_override", "uevent" };

	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		AUTO_FREE char *value = NULL;

		sysfs_read(syspath, files[i], &value);
	}
}

static void add_drivers(const struct inquiry *inquiry, struct strv *drivers)
{
	CLEANUP(instance_freep) struct instance *now = instance_new(inquiry->name);

	hardware_describe(device_set_subsystem(inquiry->set), inquiry->name,
			  &now->readings[PLACE_PROPERTY]);
	FOREACH(driver, *instance_values(now, PLACE_PROPERTY, DEVICE_DRIVER))
		strv_add(drivers, *driver);
}

/* Only a driver that is there both before and after the wait has got through its probe. */
static void confirm_drivers(const struct inquiry *inquiry, const char *syspath,
			    struct readings *properties)
{
	const struct reading *before =
		VECTOR_FIND(inquiry->previous->readings[PLACE_PROPERTY], DEVICE_DRIVER);
	CLEANUP(strv_clear) struct strv after = {};

	wait_for_probe(syspath);
	add_drivers(inquiry, &after);
	readings_set(properties, DEVICE_DRIVER, NULL);
	FOREACH(driver, after)
		if (before && strv_contains(&before->values, *driver))
			readings_add(properties, DEVICE_DRIVER, *driver);
}

static void find_claimants(const struct inquiry *inquiry, const char *syspath,
			   struct readings *findings)
{
	struct kmod_ctx *kmod = module_index_get(inquiry->host_root)->kmod;
	struct strv *claimants = &readings_set(findings, DEVICE_CLAIMANTS, NULL)->values;
	CLEANUP(readings_clear) struct readings aliases = {};

	sysfs_read_into(&aliases, syspath, "modalias", NULL);
	/* USB drivers claim interfaces. */
	if (text_equal(instance_property(inquiry->previous, DEVICE_TYPE), "usb_device"))
		sysfs_read_into(&aliases, syspath, "*:*/modalias", NULL);

	FOREACH(alias, aliases) {
		struct kmod_list *list = NULL, *entry;

		if (!reading_value(alias) ||
		    kmod_module_new_from_lookup(kmod, reading_value(alias), &list) < 0)
			continue;
		kmod_list_foreach(entry, list) {
			CLEANUP(kmod_module_unrefp)
			struct kmod_module *module = kmod_module_get_module(entry);

			strv_add_unique(claimants, kmod_module_get_name(module));
		}
		kmod_module_unref_list(list);
	}
}

/* Through the subsystem's link, which stays right when one of the device's parents is renamed. */
static char *find_directory(const struct inquiry *inquiry)
{
	AUTO_FREE char *directory = subsystem_directory(device_set_subsystem(inquiry->set));
	AUTO_FREE char *entry = text_replace(xstrdup(inquiry->name), '/', '!');

	return path_join(directory, entry);
}

void device_read(const struct inquiry *inquiry, struct instance *device)
{
	struct readings *readings = &device->readings[inquiry->place];
	AUTO_FREE char *directory = find_directory(inquiry);
	const char *syspath =
		text_or(instance_property(inquiry->previous, DEVICE_SYSPATH), directory);

	if (inquiry->place == PLACE_ATTRIBUTE)
		sysfs_read_into(readings, directory, inquiry->key, inquiry->previous);
	else if (inquiry->place == PLACE_PROPERTY)
		confirm_drivers(inquiry, directory, readings);
	else if (text_equal(inquiry->key, DEVICE_CLAIMANTS))
		find_claimants(inquiry, directory, readings);
	else
		health_read(syspath, readings);
}
