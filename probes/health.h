/* The signs of a failed device that any user can read. For the readers, in a helper. */
#pragma once

#include "facts/instance.h"

/* Adds the device's failure, and the count of fatal errors at its root port if there is one. */
void health_read(const char *syspath, struct readings *findings);

/* The PCI function that the device is, or is part of; or NULL. The caller frees it. */
char *pci_function_of(const char *syspath);
