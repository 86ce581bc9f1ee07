/* The kernel's uevents, through libudev. */
#pragma once

#include "probes/prober.h"

/* Subscribes; NULL with errno set if it cannot. Open it before the first scan. */
struct udev_monitor *monitor_open(void);
/* False in a pod with its own user namespace, where a monitor opens but stays silent. */
bool monitor_gets_uevents(void);
int monitor_fd(struct udev_monitor *monitor);

/* Has the kernel drop what the wants cannot care about. Call it before scanning. */
void monitor_filter(struct udev_monitor *monitor, const struct wants *wants);

/* Hands queued events to the prober. If some were lost, it starts a scan and returns false. */
bool monitor_dispatch(struct udev_monitor *monitor, struct prober *prober);

void monitor_close(struct udev_monitor *monitor);
