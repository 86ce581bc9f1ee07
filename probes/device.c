/* Keeps the list of each wanted subsystem's devices, and the attributes that rules ask for. */
#include "base/file.h"
#include "decide/check.h"
#include "probes/hardware.h"
#include "probes/probe.h"
#include "probes/sysfs.h"

/*
 * A device's driver link appears before the driver's probe has run, and a probe that fails sends
 * no event. So a link that no `bind` has vouched for is read again this often: about 40 s.
 */
#define REREADS 10

static void read_attributes(const struct device_check *check, struct device_fact *device)
{
	if (!device_has_driver(check, device))
		return;
	FOREACH(attribute, check->attributes)
		if (!strmap_has(&device->attributes.values, attribute->name) &&
		    !strmap_has(&device->attributes.errors, attribute->name))
			sysfs_read_into(&device->attributes, device->syspath, attribute->name);
}

static void refresh_attributes(const struct wanted_bus *wanted, struct bus_fact *bus)
{
	FOREACH(device, bus->devices)
		readings_clear(&(*device)->attributes);
	FOREACH(check, wanted->checks) {
		if (!(*check)->attributes.count)
			continue;

		CLEANUP(candidates_clear)
		struct candidates candidates = candidates_find(*check, bus);

		FOREACH(device, candidates)
			read_attributes(*check, *device);
	}
}

static void fail_bus(struct bus_fact *bus, const char *path, int err)
{
	text_assign(&bus->error, xasprintf("%s: %s", path, strerror(-err)));
}

/*
 * libudev spends about 100 system calls on each device that it lists, so pass over those whose
 * names no check would accept. Not for a name with a slash, which sysfs spells with a "!".
 */
static void match_names(struct udev_enumerate *list, const struct wanted_bus *wanted)
{
	FOREACH(check, wanted->checks) {
		if (!(*check)->names.count)
			return;
		FOREACH(name, (*check)->names)
			if (!text_only(*name, ALPHANUMERIC "-_.:*?"))
				return;
	}
	FOREACH(check, wanted->checks)
		FOREACH(name, (*check)->names)
			must(udev_enumerate_add_match_sysname(list, *name) < 0 ? NULL : list);
}

static void enumerate(struct prober *prober, const struct wanted_bus *wanted, struct bus_fact *bus)
{
	struct udev_enumerate *list = must(udev_enumerate_new(prober->udev));
	struct udev_list_entry *entry;
	int err = udev_enumerate_add_match_subsystem(list, bus->subsystem);

	if (!prober->wants.recording)
		match_names(list, wanted);
	if (err >= 0)
		err = udev_enumerate_scan_devices(list);
	if (err < 0)
		fail_bus(bus, "/sys", err);

	udev_list_entry_foreach(entry, udev_enumerate_get_list_entry(list)) {
		struct device_fact *device;

		err = hardware_describe(prober->udev, bus->subsystem,
					udev_list_entry_get_name(entry), &device);
		if (err)
			fail_bus(bus, udev_list_entry_get_name(entry), err);
		else if (device)
			*VECTOR_PUSH(bus->devices) = device;
	}
	udev_enumerate_unref(list);
	VECTOR_SORT(bus->devices, compare_devices);
}

static bool has_new_driver(const struct device_fact *device, const struct device_fact *old)
{
	FOREACH(driver, device->drivers)
		if (!strv_contains(&old->drivers, *driver))
			return true;
	return false;
}

static void doubt_new_drivers(const struct wanted_bus *wanted, struct bus_fact *bus,
			      const struct bus_fact *before)
{
	FOREACH(check, wanted->checks) {
		if (!(*check)->drivers.count)
			continue;

		CLEANUP(candidates_clear)
		struct candidates candidates = candidates_find(*check, bus);

		FOREACH(device, candidates) {
			size_t index = VECTOR_SEEK(before->devices, device, compare_devices);
			const struct device_fact *old = NULL;

			if (index < before->devices.count &&
			    compare_devices(device, &before->devices.items[index]) == 0)
				old = before->devices.items[index];
			if (device_has_driver(*check, *device))
				(*device)->rereads = !old || has_new_driver(*device, old)
							     ? REREADS
							     : old->rereads;
		}
	}
}

static char *distrust_sysfs(void)
{
	char *distrust = sysfs_distrust("/sys/devices");

	if (!distrust)
		distrust = sysfs_distrust("/sys/bus");
	return distrust ? distrust : sysfs_distrust("/sys/class");
}

static void scan_bus(struct prober *prober, const struct wanted_bus *wanted, struct bus_fact *bus,
		     const char *distrust)
{
	CLEANUP(bus_fact_clear) struct bus_fact before = *bus;

	*bus = (struct bus_fact){ .subsystem = xstrdup(wanted->subsystem),
				  .error = xstrdup(distrust) };
	if (distrust)
		return;
	enumerate(prober, wanted, bus);
	refresh_attributes(wanted, bus);
	if (prober->path_watch && subsystem_is_bus(bus->subsystem))
		doubt_new_drivers(wanted, bus, &before);
}

static void scan(struct prober *prober)
{
	AUTO_FREE char *distrust = distrust_sysfs();

	for (size_t i = prober->facts.buses.count; i-- > 0;) {
		if (VECTOR_FIND(prober->wants.buses, prober->facts.buses.items[i].subsystem))
			continue;
		bus_fact_clear(&prober->facts.buses.items[i]);
		VECTOR_REMOVE(prober->facts.buses, i);
	}
	FOREACH(wanted, prober->wants.buses)
		scan_bus(prober, wanted, facts_add_bus(&prober->facts, wanted->subsystem),
			 distrust);
}

static struct device_fact *take_device(struct bus_fact *bus, const char *syspath)
{
	for (size_t i = 0; i < bus->devices.count; i++) {
		struct device_fact *device = bus->devices.items[i];

		if (text_equal(device->syspath, syspath)) {
			VECTOR_REMOVE(bus->devices, i);
			return device;
		}
	}
	return NULL;
}

/* A driver that is still probing is left out: if it succeeds, its `bind` will follow. */
static void keep_vouched_drivers(struct device_fact *device, const struct device_fact *old,
				 const char *bound)
{
	for (size_t i = device->drivers.count; i-- > 0;) {
		char *driver = device->drivers.items[i];

		if (text_equal(driver, bound) || (old && strv_contains(&old->drivers, driver)))
			continue;
		free(driver);
		VECTOR_REMOVE(device->drivers, i);
	}
}

static void read_device(struct prober *prober, struct bus_fact *bus, const char *syspath,
			const char *bound)
{
	const struct wanted_bus *wanted = VECTOR_FIND(prober->wants.buses, bus->subsystem);
	struct device_fact *old = take_device(bus, syspath), *device;
	int err = hardware_describe(prober->udev, bus->subsystem, syspath, &device);

	if (err)
		fail_bus(bus, syspath, err);
	else if (!device && !bus->error)
		bus->error = distrust_sysfs();

	if (device) {
		if (subsystem_is_bus(bus->subsystem))
			keep_vouched_drivers(device, old, bound);
		FOREACH(check, wanted->checks)
			if ((*check)->attributes.count && device_is_candidate(*check, device))
				read_attributes(*check, device);
		/* A virtual function gets its physfn link just after its `add`. */
		if (!old && text_equal(bus->subsystem, "pci"))
			device->rereads = 2;
		else if (old && old->rereads)
			device->rereads = old->rereads - 1;
		*VECTOR_INSERT(bus->devices, VECTOR_SEEK(bus->devices, &device, compare_devices)) =
			device;
	}
	if (old)
		device_fact_free(old);
}

static bool is_unsettled(const struct facts *facts)
{
	FOREACH(bus, facts->buses)
		FOREACH(device, bus->devices)
			if ((*device)->rereads)
				return true;
	return false;
}

static void settle(struct prober *prober)
{
	FOREACH(bus, prober->facts.buses) {
		CLEANUP(strv_clear) struct strv syspaths = {};

		FOREACH(device, bus->devices)
			if ((*device)->rereads)
				strv_add(&syspaths, (*device)->syspath);
		FOREACH(syspath, syspaths)
			read_device(prober, bus, *syspath, NULL);
	}
}

/* A module turns live only after its probes, so this is when their failures show. */
static bool notice_module(struct prober *prober, const struct uevent *event)
{
	if (!text_equal(event->action, "add") ||
	    !VECTOR_FIND(prober->wants.modules, basename(event->syspath)) ||
	    !is_unsettled(&prober->facts))
		return false;
	settle(prober);
	return true;
}

static bool notice(struct prober *prober, const struct uevent *event)
{
	struct bus_fact *bus = VECTOR_FIND(prober->facts.buses, event->subsystem);
	const char *bound =
		text_equal(event->action, "bind") || event->old_syspath ? event->driver : NULL;

	if (text_equal(event->subsystem, "module"))
		return notice_module(prober, event);
	if (!bus)
		return false;

	bool is_interface =
		text_equal(bus->subsystem, "usb") && strchr(basename(event->syspath), ':');
	AUTO_FREE char *syspath =
		is_interface ? path_parent(event->syspath) : xstrdup(event->syspath);

	if (event->old_syspath)
		read_device(prober, bus, event->old_syspath, NULL);
	read_device(prober, bus, syspath, bound);
	return true;
}

static void poll_devices(struct prober *prober)
{
	AUTO_FREE char *distrust = distrust_sysfs();

	FOREACH(wanted, prober->wants.buses) {
		struct bus_fact *bus = facts_add_bus(&prober->facts, wanted->subsystem);

		if (bus->error || distrust)
			scan_bus(prober, wanted, bus, distrust);
		else
			refresh_attributes(wanted, bus);
	}
}

const struct probe device_probe = {
	FACT_DEVICES, scan, notice, poll_devices, is_unsettled, settle
};
