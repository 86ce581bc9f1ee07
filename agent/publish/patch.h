/* One write to a Node: changes to one of its parts, and notes that go along. It owns its data. */
#pragma once

#include "publish/change.h"

/*
 * The annotations that only inform. They ride in a write that is going anyway, but a policy from
 * before they existed refuses them, so no change depends on one unless it says so.
 */
enum note {
	NOTE_STATE,
	NOTE_STATUS,
	NOTE_COUNT,
};

#define FOREACH_NOTE(note) for (enum note note = 0; (note) < NOTE_COUNT; (note)++)

extern const char *const note_keys[NOTE_COUNT];

struct patch {
	enum node_part part;
	struct changes changes; /* none, if it is only for its notes */
	char *owned;		/* with PART_METADATA: the list afterwards, or NULL for none */
	struct condition condition;
	bool unconditional; /* apply it even if the Node has changed in some other way */

	bool carries[NOTE_COUNT];
	bool note_landed[NOTE_COUNT];
	bool needs_state; /* it adds an output that nothing but the state would list */
	struct state state;
	char *status; /* NULL removes it */
};

/* Moves the change into the patch. Add them in their order. */
struct change *patch_add(struct patch *patch, struct change *change, const struct goal *goal);
/*
 * Call it after the last change. It takes along each note that would differ afterwards. Unless it
 * adopts, the lists of what is owned gain only what the patch itself adds.
 */
void patch_finish(struct patch *patch, const struct goal *goal, bool adopts);

/* Whether it carries the note, and could go without. */
bool patch_can_drop(const struct patch *patch, enum note note);
bool patch_has_passengers(const struct patch *patch);
/* Whether it depends on the Node's list of taints, and not on its version. */
bool patch_tests_taints(const struct patch *patch);

/* Sets `landed` on each change and note from what the Node shows. */
void patch_verify(struct patch *patch, const struct node *node);
/* Changes the Node as a server would, but for its version and its taint_list. */
void patch_apply(const struct patch *patch, struct node *node);
void patch_clear(struct patch *patch);
