/* The readers of devices, which run in a helper. source.h says what each does. */
#pragma once

#include "probes/source.h"

void device_list(const struct inquiry *inquiry, struct fact_set *set);
bool device_describe(const struct inquiry *inquiry, struct instance *device);
void device_read(const struct inquiry *inquiry, struct instance *device);
