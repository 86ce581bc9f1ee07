/* Runs a template on its data, as Go would with missingkey=error, within limits. */
#pragma once

#include "decide/datum.h"
#include "facts/truth.h"
#include "rules/template.h"

#define RENDER_MAX_OUTPUT ((size_t)64 * 1024)
#define RENDER_MAX_STEPS 100000

struct variable {
	const char *name;
	const struct datum *value;
};

/* Start it zeroed, but for the arena. One may serve several runs, which then share its steps. */
struct rendering {
	struct arena *arena;
	struct buffer output;
	size_t steps;
	VECTOR(struct variable) variables;

	/* Why it stopped, or NULL. After that, every value is an empty text. */
	char *error;
	bool is_undecided; /* a fact is unknown, or it gave up: Go might have succeeded */
};

/* Replaces the output. */
void render(struct rendering *rendering, const struct template *template, const struct datum *data);
void rendering_clear(struct rendering *rendering);

/* The rest is for render_functions.c. */

/* Keeps the first error, and returns an empty text. */
const struct datum *render_fail(struct rendering *rendering, const char *format, ...) PRINTF(2, 3);
/* False once there is an error, or the steps have run out. */
bool render_spend(struct rendering *rendering, size_t steps);
/* The member's value, or NULL if it is a fact that turns out to be absent. */
const struct datum *render_fetch(struct rendering *rendering, const struct member *member);
bool render_is_true(struct rendering *rendering, const struct datum *value);
size_t render_length(struct rendering *rendering, const struct datum *value);

struct arguments {
	const struct datum **items;
	size_t count;
};

/* Any function but `and` and `or`, which do not evaluate all of their arguments. */
const struct datum *render_call(struct rendering *rendering, enum template_function function,
				const struct arguments *arguments);
