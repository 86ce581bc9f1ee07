#include "decide/state.h"

#include "base/label.h"

/* The budgets of the other kinds of output and of the latches fit in it, with room to spare. */
#define MAX_STATE_SIZE ((size_t)32 << 10)
#define MAX_LATCHES_SIZE ((size_t)6 << 10)
/* The most that the names of members and the brackets add to one JSON object. */
#define OBJECT_OVERHEAD 128

void state_add_output(struct state *state, enum output_kind kind, const char *key, const char *file,
		      const char *rule)
{
	struct owned_output *output = VECTOR_FIND_OR_ADD(state->outputs[kind], key);

	text_assign(&output->file, xstrdup(file));
	text_assign(&output->rule, xstrdup(rule));
}

void state_add_file(struct state *state, const struct file_memory *file)
{
	struct file_memory *added = VECTOR_FIND_OR_ADD(state->files, file->path);

	added->requirement = file->requirement;
	FOREACH(name, file->skipped)
		strv_add(&added->skipped, *name);
}

static void forget_outputs(struct state *state, enum output_kind kind)
{
	FOREACH(output, state->outputs[kind]) {
		free(output->key);
		free(output->file);
		free(output->rule);
	}
	free(TAKE(state->outputs[kind].items));
	state->outputs[kind].count = 0;
}

static void forget_files(struct state *state)
{
	FOREACH(file, state->files) {
		free(file->path);
		strv_clear(&file->skipped);
	}
	free(TAKE(state->files.items));
	state->files.count = 0;
}

/* As a JSON string, with the comma that follows it. */
static size_t text_size(const char *text)
{
	size_t size = strlen("\"\",");

	for (const char *c = text_or(text, ""); *c; c++) {
		if ((unsigned char)*c < ' ')
			size += strlen("\\u0000");
		else
			size += strchr("\"\\", *c) ? 2 : 1;
	}
	return size;
}

static size_t outputs_size(const struct state *state, enum output_kind kind)
{
	CLEANUP(strmap_clear) struct strmap files = {};
	size_t size = OBJECT_OVERHEAD;

	FOREACH(output, state->outputs[kind]) {
		size += text_size(output->key);
		if (output->rule)
			size += OBJECT_OVERHEAD + text_size(output->file) + text_size(output->rule);
		else if (output->file)
			strmap_set(&files, output->file, NULL);
	}
	FOREACH(file, files)
		size += OBJECT_OVERHEAD + text_size(file->key);
	return size;
}

static bool is_too_large(const struct state *state)
{
	size_t size = OBJECT_OVERHEAD + MAX_LATCHES_SIZE;

	FOREACH_OUTPUT_KIND(kind)
		size += outputs_size(state, kind);
	FOREACH(key, state->readiness_taints)
		size += text_size(*key);
	FOREACH(file, state->files) {
		size += OBJECT_OVERHEAD + text_size(file->path);
		FOREACH(name, file->skipped)
			size += text_size(*name);
	}
	return size > MAX_STATE_SIZE;
}

/* From the last, because a `when` that is forgotten can lift a taint, and those sort last. */
static void trim_latches(struct strmap *latches)
{
	size_t size = 0;

	for (size_t i = latches->count; i-- > 0;) {
		size += text_size(latches->items[i].key) + text_size(latches->items[i].value);
		if (size > MAX_LATCHES_SIZE)
			strmap_remove(latches, latches->items[i].key);
	}
}

static void forget_origins(struct state *state)
{
	FOREACH_OUTPUT_KIND(kind) {
		FOREACH(output, state->outputs[kind]) {
			free(TAKE(output->file));
			free(TAKE(output->rule));
		}
	}
}

void state_trim(struct state *state)
{
	trim_latches(&state->latches);
	/* The labels are listed elsewhere too. The other kinds' keys are only here, so they stay.
	 */
	if (is_too_large(state))
		forget_outputs(state, OUTPUT_LABEL);
	if (is_too_large(state))
		forget_origins(state);
	if (is_too_large(state))
		forget_files(state);
}

void state_list_rule_files(const struct state *state, struct strmap *files_by_rule)
{
	FOREACH(label, state->outputs[OUTPUT_LABEL])
		if (label->file && text_starts_with(label->key, LABEL_PREFIX))
			strmap_set(files_by_rule, label->key + strlen(LABEL_PREFIX), label->file);
}

const struct strmap *state_latches_of_boot(const struct state *state, const char *boot_id)
{
	static const struct strmap none;

	return boot_id && text_equal(boot_id, state->boot_id) ? &state->latches : &none;
}

bool state_is_empty(const struct state *state)
{
	FOREACH_OUTPUT_KIND(kind)
		if (state->outputs[kind].count)
			return false;
	return !state->files.count && !state->readiness_taints.count && !state->latches.count;
}

static bool lists_equal(const struct strv *a, const struct strv *b)
{
	for (size_t i = 0; i < a->count && i < b->count; i++)
		if (!text_equal(a->items[i], b->items[i]))
			return false;
	return a->count == b->count;
}

static bool owned_equal(const struct state *a, const struct state *b, enum output_kind kind)
{
	if (a->outputs[kind].count != b->outputs[kind].count)
		return false;
	for (size_t i = 0; i < a->outputs[kind].count; i++) {
		const struct owned_output *x = &a->outputs[kind].items[i];
		const struct owned_output *y = &b->outputs[kind].items[i];

		if (!text_equal(x->key, y->key) || !text_equal(x->file, y->file) ||
		    !text_equal(x->rule, y->rule))
			return false;
	}
	return true;
}

static bool files_equal(const struct state *a, const struct state *b)
{
	if (a->files.count != b->files.count)
		return false;
	for (size_t i = 0; i < a->files.count; i++) {
		const struct file_memory *x = &a->files.items[i], *y = &b->files.items[i];

		if (!text_equal(x->path, y->path) || x->requirement != y->requirement ||
		    !lists_equal(&x->skipped, &y->skipped))
			return false;
	}
	return true;
}

bool state_equal(const struct state *a, const struct state *b)
{
	FOREACH_OUTPUT_KIND(kind)
		if (!owned_equal(a, b, kind))
			return false;
	return a->unreadable == b->unreadable && text_equal(a->rules_hash, b->rules_hash) &&
	       files_equal(a, b) && lists_equal(&a->readiness_taints, &b->readiness_taints) &&
	       text_equal(a->boot_id, b->boot_id) && strmap_equal(&a->latches, &b->latches);
}

struct state state_copy(const struct state *state)
{
	struct state copy = { .rules_hash = xstrdup(state->rules_hash),
			      .boot_id = xstrdup(state->boot_id),
			      .unreadable = state->unreadable };

	FOREACH_OUTPUT_KIND(kind)
		FOREACH(output, state->outputs[kind])
			state_add_output(&copy, kind, output->key, output->file, output->rule);
	FOREACH(file, state->files)
		state_add_file(&copy, file);
	FOREACH(key, state->readiness_taints)
		strv_add(&copy.readiness_taints, *key);
	strmap_merge(&copy.latches, &state->latches);
	return copy;
}

void state_clear(struct state *state)
{
	FOREACH_OUTPUT_KIND(kind)
		forget_outputs(state, kind);
	forget_files(state);
	strv_clear(&state->readiness_taints);
	strmap_clear(&state->latches);
	free(state->rules_hash);
	free(state->boot_id);
	*state = (struct state){};
}
