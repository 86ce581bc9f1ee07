/* Describes one device through libudev: what it is, and the hardware and drivers behind it. */
#pragma once

#include <libudev.h>

#include "facts/facts.h"

/* Whether the subsystem is a bus, whose devices have drivers, rather than a class. */
bool subsystem_is_bus(const char *subsystem);

/*
 * Gives a new fact without attributes, for the caller to free; or NULL if there is no such device
 * in the subsystem. A USB interface is not a device: its driver and class count for its parent.
 */
int hardware_describe(struct udev *udev, const char *subsystem, const char *syspath,
		      struct device_fact **fact);
