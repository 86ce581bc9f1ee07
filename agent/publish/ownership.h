/*
 * What the Node should say that the agent owns and remembers, once some changes have landed. It
 * goes in the same write as they do, so that no crash can leave an output with no owner.
 */
#pragma once

#include "publish/change.h"

struct ownership {
	const struct goal *goal;
	const struct changes *changes;
	/* Also take on outputs that are already as the goal has them. A policy may refuse that. */
	bool adopts;
};

/* The text of driverlabel/owned-labels, or NULL for none. The caller frees it. */
char *ownership_list_labels(const struct ownership *ownership);
/* What driverlabel/state should hold. The caller clears it. */
struct state ownership_build_state(const struct ownership *ownership);
