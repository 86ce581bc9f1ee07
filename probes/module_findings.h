/* What takes more than a module's directory in sysfs to tell: how it was built, and what is on
 * disk. */
#pragma once

#include "probes/source.h"

#define SYS_MODULE "/sys/module"

/* The inquiry's key is one of a module's findings. Those that explain it come with it. */
void module_read_finding(const struct inquiry *inquiry, struct readings *findings);
