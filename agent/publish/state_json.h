/*
 * The annotation driverlabel/state as text:
 *
 *   {"version":1,"rules":"HASH",
 *    "owned":[{"file":"PATH","rule":"NAME","labels":["KEY"],"taints":["KEY:EFFECT"]}],
 *    "files":{"PATH":{"required":true,"skipped":["NAME"]}},
 *    "readinessTaints":["KEY"],"boot":"ID","latches":{"when/NAME":"HASH"}}
 *
 * Whatever is empty is left out.
 */
#pragma once

#include "decide/state.h"

/* NULL for an empty state. The caller frees it. */
char *state_format(const struct state *state);
/* The text may be NULL. Whatever in it makes no sense is passed over. */
struct state state_parse(const char *text);
