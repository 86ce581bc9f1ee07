/*
 * What must outlive the process, and so is kept on the Node, in the annotation driverlabel/state.
 * A zeroed state remembers nothing, and is no annotation at all. It owns all that it holds.
 */
#pragma once

#include "base/strmap.h"
#include "rules/output.h"

struct owned_output {
	char *key;
	char *file; /* that its rule came from, or NULL if that is not known */
	char *rule; /* only if a template made the key, so that no claim leads back to the rule */
};

enum requirement {
	REQUIREMENT_NONE,
	REQUIREMENT_ELSEWHERE, /* it requires rules, but none that concerns this Node */
	REQUIREMENT_HERE,
};

/* What a rule file said, for the day when it cannot be read. */
struct file_memory {
	char *path;
	enum requirement requirement;
	struct strv skipped;
};

struct state {
	char *rules_hash;
	/* Sorted by key. A label is owned if driverlabel/owned-labels lists it, whatever is here.
	 */
	VECTOR(struct owned_output) outputs[OUTPUT_KIND_COUNT];
	VECTOR(struct file_memory) files; /* sorted by path */
	struct strv readiness_taints;	  /* their keys: two while --taint-key is changing */
	char *boot_id;			  /* the boot in which the latches were set */
	struct strmap latches;
	bool unreadable; /* the annotation is there, but is of no version that we know */
};

void state_add_output(struct state *state, enum output_kind kind, const char *key, const char *file,
		      const char *rule);
void state_add_file(struct state *state, const struct file_memory *file);

/* Gives up what can best be spared, until the annotation is within its limit. */
void state_trim(struct state *state);

/* Adds the file of each rule that has a label of its own name. */
void state_list_rule_files(const struct state *state, struct strmap *files_by_rule);

/* Its latches if they were set in this boot, or else none. */
const struct strmap *state_latches_of_boot(const struct state *state, const char *boot_id);

bool state_is_empty(const struct state *state);
bool state_equal(const struct state *a, const struct state *b);
struct state state_copy(const struct state *state);
void state_clear(struct state *state);
