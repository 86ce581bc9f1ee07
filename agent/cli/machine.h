/* Tells whether a Node is another machine than the one that this process runs on. */
#pragma once

#include "base/json.h"

/*
 * How the Node's status shows that it is another machine; it is a constant. NULL if it is this
 * one, or if there is nothing to compare.
 */
const char *machine_find_difference(json_object *node, const char *host_root);
