/*
 * Devices. An event comes before the kernel has finished a change, and is read after the next one
 * may have begun. So what an event says about a driver or a removal is taken from the event, and
 * the rest is read again for a while.
 */
#include "base/file.h"
#include "probes/device_read.h"
#include "probes/hardware.h"
#include "probes/incidents.h"
#include "probes/survey.h"

/* A virtual function, for one, gets its physfn link only after its `add`. */
#define AFTER_AN_EVENT SEC
/* For a kernel that shows no file under the device's lock, so that a probe cannot be waited for. */
#define LONGEST_PROBE (2 * MINUTE)

static void start(struct probe *probe)
{
	probe->state = xcalloc(sizeof(struct incidents));
}

static void stop(struct probe *probe)
{
	incidents_clear(probe->state);
	free(TAKE(probe->state));
}

static void take_binding(struct subject *device, const char *driver, bool is_interface)
{
	subject_expect(device);

	struct instance *edited = instance_copy(device->described);
	struct reading *drivers =
		VECTOR_FIND_OR_ADD(edited->readings[PLACE_PROPERTY], DEVICE_DRIVER);

	if (is_interface && !driver) {
		/* The event does not say which of the interfaces' drivers has left. */
		doubt_set(&drivers->doubt, drivers->values.count ? NOT_READ_YET : NULL, true);
	} else if (is_interface) {
		strv_add_unique(&drivers->values, driver);
	} else if (!text_equal(driver, "usb")) {
		readings_set(&edited->readings[PLACE_PROPERTY], DEVICE_DRIVER, driver);
	}
	subject_replace(device, edited);
}

/*
 * Once a device has been seen with no driver, only `bind` gives it one: a link that a read finds
 * before that belongs to a probe that may yet fail. A USB device's drivers are those of its
 * interfaces, so one event says too little about them.
 */
static void await_bind(struct subject *device)
{
	device->awaits_event = !text_equal(device_set_subsystem(device->set), "usb");
	device->awaits_event_until = NEVER;
}

static void notice_change(struct probe *probe, struct shelf *shelf, const struct uevent *event)
{
	bool is_interface =
		text_equal(event->subsystem, "usb") && strchr(basename(event->syspath), ':');
	AUTO_FREE char *syspath =
		is_interface ? path_parent(event->syspath) : xstrdup(event->syspath);
	AUTO_FREE char *name = device_name_from(syspath);
	bool is_removal = text_equal(event->action, "remove") && !is_interface;
	bool is_bind = text_equal(event->action, "bind");
	bool is_unbind = text_equal(event->action, "unbind");
	bool arrives_unbound = text_equal(event->action, "add") && !event->driver;

	if (is_removal || is_unbind)
		incidents_end(probe->state, probe->prober, shelf->set, name);
	if (is_removal) {
		shelf_remove(shelf, name);
		return;
	}

	struct subject *device = shelf_follow(shelf, name);

	if (!device)
		return;
	if (is_unbind || arrives_unbound)
		await_bind(device);
	if (is_bind)
		device->awaits_event = false;
	if (is_unbind || is_bind)
		take_binding(device, is_unbind ? NULL : event->driver, is_interface);
	/* Or else a rename would look like a loss until the new name has been read. */
	if (event->old_syspath)
		subject_expect(device);
	task_run(&device->describe);
	prober_recheck(probe->prober, device, AFTER_AN_EVENT);
}

static void notice(struct probe *probe, const struct uevent *event)
{
	AUTO_FREE char *set = device_set_name(event->subsystem);
	struct shelf *shelf = prober_shelf(probe->prober, set);

	incidents_notice(probe->state, probe->prober, event);
	if (!shelf)
		return;
	if (event->old_syspath) {
		AUTO_FREE char *old_name = device_name_from(event->old_syspath);

		shelf_remove(shelf, old_name);
	}
	notice_change(probe, shelf, event);
}

static void want_claimants(struct prober *prober, const struct strv *claimants)
{
	FOREACH(name, *claimants)
		prober_want_instance(prober, SET_MODULES, *name);
}

/* Only a bus's own devices have a driver in doubt, so this leaves those of a class alone. */
static void drop_unannounced_driver(struct prober *prober, struct subject *subject,
				    struct instance *device)
{
	struct readings *properties = &device->readings[PLACE_PROPERTY];
	const struct reading *driver = VECTOR_FIND(*properties, DEVICE_DRIVER);

	if (!prober->gets_uevents || !subject->awaits_event || !driver || !driver->doubt.pending)
		return;
	/* A link that outlasts any probe is believed, in case its event never comes. */
	if (subject->awaits_event_until == NEVER) {
		subject->awaits_event_until = clock_now() + LONGEST_PROBE;
		prober_recheck(prober, subject, LONGEST_PROBE);
	}
	if (clock_now() < subject->awaits_event_until)
		readings_remove(properties, DEVICE_DRIVER);
}

static void received(struct probe *probe, const char *set, struct instance *device)
{
	struct prober *prober = probe->prober;
	struct subject *subject = shelf_find(prober_shelf(prober, set), device->name);
	bool is_description = instance_property(device, DEVICE_SYSPATH);
	bool has_link = VECTOR_FIND(device->readings[PLACE_PROPERTY], DEVICE_DRIVER);
	bool is_confirmation = !is_description && instance_property(device, DEVICE_DRIVER);

	want_claimants(prober, instance_values(device, PLACE_FINDING, DEVICE_CLAIMANTS));
	if (is_description && !has_link && !subject->distrusts_store)
		await_bind(subject);
	drop_unannounced_driver(prober, subject, device);
	if (is_confirmation)
		prober_recheck(prober, subject, LONGEST_PROBE);
	if (probe->state)
		incidents_review(probe->state, prober, set, device);
}

static void amend(struct probe *probe, const char *set, struct instance *device)
{
	incidents_apply(probe->prober, set, device);
}

/* Whether a rule names this very hardware, and wants a driver on it. */
static bool lacks_its_driver(const struct wanted_set *wanted, const struct instance *device)
{
	CLEANUP(term_list_clear) struct term_list terms = {};

	wanted_terms_find(wanted, device, &terms);
	FOREACH(term, terms) {
		bool names_hardware = (*term)->selectors.count || (*term)->all;

		if (!names_hardware || !term_may_select(*term, device))
			continue;
		FOREACH(test, (*term)->tests)
			if (test->operation == OP_DRIVER)
				return true;
	}
	return false;
}

static void add_keys(struct probe *probe, const char *set, const struct instance *device,
		     enum place place, struct wanted_keys *keys)
{
	const struct wants *wants = &probe->prober->wants;
	bool is_unbound = !VECTOR_FIND(device->readings[PLACE_PROPERTY], DEVICE_DRIVER);
	bool is_hardware = instance_property(device, DEVICE_VENDOR);

	if (place == PLACE_PROPERTY && wants->survey)
		wanted_keys_add(keys, DEVICE_DRIVER, true);
	if (place == PLACE_ATTRIBUTE && wants->survey == SURVEY_ALL)
		survey_add_attributes(device_set_subsystem(set), keys);
	if (place != PLACE_FINDING)
		return;
	if (wants->survey == SURVEY_ALL && is_hardware)
		wanted_keys_add(keys, DEVICE_FAILURE, true);
	if (!is_unbound || !probe->prober->diagnoses)
		return;
	if ((wants->survey && is_hardware) || lacks_its_driver(wants_find(wants, set), device))
		wanted_keys_add(keys, DEVICE_CLAIMANTS, true);
}

const struct source device_source = {
	.set = SET_DEVICES,
	.list = device_list,
	.describe = device_describe,
	.read = device_read,
	.start = start,
	.stop = stop,
	.notice = notice,
	.received = received,
	.amend = amend,
	.add_keys = add_keys,
};
