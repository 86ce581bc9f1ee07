/*
 * FAILED_RECOVERY alone proves nothing: for a driver with no error handler, such as NVIDIA's, the
 * kernel ends even a harmless error with it. It counts if the error was fatal, or if the device's
 * own driver took part in the recovery.
 */
#include "probes/incidents.h"

#include "base/file.h"
#include "probes/health.h"

/* How long the signs of one error may take to arrive. */
#define EPISODE MINUTE
#define RECOVERY_FAILED "failed to recover from a PCI error"

struct incident {
	char *latch;
	char *fatal_errors; /* as last read, or NULL */
	usec_t fatal_at;    /* when that count was seen to rise */
	usec_t began_at;    /* when its driver joined in a recovery */
	usec_t failed_at;
};

static char *latch_name(const char *set, const char *name)
{
	return xasprintf(LATCH_FAILED "%s/%s", device_set_subsystem(set), name);
}

static struct incident *incident_of(struct incidents *incidents, const char *set, const char *name)
{
	AUTO_FREE char *latch = latch_name(set, name);

	return VECTOR_FIND_OR_ADD(*incidents, latch);
}

static bool is_recent(usec_t time)
{
	return time && clock_now() - time < EPISODE;
}

void incidents_end(struct incidents *incidents, struct prober *prober, const char *set,
		   const char *name)
{
	AUTO_FREE char *latch = latch_name(set, name);
	struct incident *incident = VECTOR_FIND(*incidents, latch);

	strmap_remove(&prober->facts.latches, latch);
	if (!incident)
		return;
	free(incident->latch);
	free(incident->fatal_errors);
	VECTOR_REMOVE(*incidents, (size_t)(incident - incidents->items));
}

static void notice_recovery(struct incidents *incidents, struct prober *prober,
			    struct subject *device, const struct uevent *event)
{
	struct incident *incident = incident_of(incidents, device->set, device->name);
	AUTO_FREE char *function =
		pci_function_of(instance_property(device->described, DEVICE_SYSPATH));
	bool is_own_event = text_equal(function, event->syspath);

	if (text_equal(event->error_event, "SUCCESSFUL_RECOVERY")) {
		incidents_end(incidents, prober, device->set, device->name);
	} else if (text_equal(event->error_event, "BEGIN_RECOVERY") && is_own_event) {
		incident->began_at = clock_now();
	} else if (text_equal(event->error_event, "FAILED_RECOVERY")) {
		incident->failed_at = clock_now();
		if (is_recent(incident->began_at))
			strmap_set(&prober->facts.latches, incident->latch, RECOVERY_FAILED);
	}
}

static void notice_wedge(struct prober *prober, const struct subject *device, const char *remedy)
{
	AUTO_FREE char *latch = latch_name(device->set, device->name);
	AUTO_FREE char *sign = xasprintf("is wedged; its driver suggests %.64s", remedy);

	if (text_equal(remedy, "none"))
		strmap_remove(&prober->facts.latches, latch);
	else
		strmap_set(&prober->facts.latches, latch, sign);
}

/* The event of a wedged GPU comes from its card, at GPU/drm/cardN. */
static char *scope_of(const struct uevent *event)
{
	AUTO_FREE char *class = path_parent(event->syspath);

	if (event->wedged && text_equal(basename(class), event->subsystem))
		return path_parent(class);
	return xstrdup(event->syspath);
}

static bool is_within(const struct subject *device, const char *scope)
{
	const char *syspath = text_or(instance_property(device->described, DEVICE_SYSPATH), "");
	size_t length = strlen(scope);

	return text_starts_with(syspath, scope) && (!syspath[length] || syspath[length] == '/');
}

void incidents_notice(struct incidents *incidents, struct prober *prober,
		      const struct uevent *event)
{
	if (!event->error_event && !event->wedged)
		return;

	AUTO_FREE char *scope = scope_of(event);

	FOREACH(shelf, prober->shelves) {
		FOREACH(device, (*shelf)->subjects) {
			if (!subject_follows(*device, PLACE_FINDING, DEVICE_FAILURE) ||
			    !is_within(*device, scope))
				continue;
			if (event->wedged)
				notice_wedge(prober, *device, event->wedged);
			else
				notice_recovery(incidents, prober, *device, event);
			subject_restore(*device);
			task_run(&(*device)->describe);
		}
	}
}

void incidents_review(struct incidents *incidents, struct prober *prober, const char *set,
		      const struct instance *health)
{
	const char *count = instance_get(health, PLACE_FINDING, DEVICE_FATAL_ERRORS);

	if (!count)
		return;

	struct incident *incident = incident_of(incidents, set, health->name);
	/* With no earlier count to go by, only a failed recovery makes a fatal error a new one. */
	const char *before = text_or(incident->fatal_errors, incident->failed_at ? "0" : count);

	if (!text_equal(count, before))
		incident->fatal_at = clock_now();
	text_assign(&incident->fatal_errors, xstrdup(count));
	if (is_recent(incident->fatal_at) && is_recent(incident->failed_at))
		strmap_set(&prober->facts.latches, incident->latch, RECOVERY_FAILED);
}

void incidents_apply(const struct prober *prober, const char *set, struct instance *device)
{
	if (!prober->facts.latches.count)
		return;

	AUTO_FREE char *latch = latch_name(set, device->name);
	const char *sign = strmap_get(&prober->facts.latches, latch);

	if (sign)
		readings_set(&device->readings[PLACE_FINDING], DEVICE_FAILURE, sign);
}

void incidents_clear(struct incidents *incidents)
{
	FOREACH(incident, *incidents) {
		free(incident->latch);
		free(incident->fatal_errors);
	}
	free(incidents->items);
	*incidents = (struct incidents){};
}
