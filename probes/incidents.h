/*
 * Failures of which only an event tells: PCI error recovery that failed, and a wedged GPU. Each is
 * kept among the latches of the facts until the device recovers, is unbound or is removed.
 */
#pragma once

#include "probes/prober.h"

struct incidents {
	struct incident *items;
	size_t count;
};

void incidents_notice(struct incidents *incidents, struct prober *prober,
		      const struct uevent *event);

/* Gets each reading of a device's health. */
void incidents_review(struct incidents *incidents, struct prober *prober, const char *set,
		      const struct instance *health);

/* Gives a device whose health is being followed the failure that is latched for it, if any. */
void incidents_apply(const struct prober *prober, const char *set, struct instance *device);

/* The device starts afresh. */
void incidents_end(struct incidents *incidents, struct prober *prober, const char *set,
		   const char *name);

void incidents_clear(struct incidents *incidents);
