#include "publish/state_json.h"

#include "base/json.h"

#define STATE_VERSION 1

/* The entry of "owned" for the output's file and rule, which is added if there is none yet. */
static json_object *group_for(json_object *root, const struct owned_output *output)
{
	json_object *groups = json_member(root, "owned");

	if (!groups)
		groups = json_set_array(root, "owned");
	for (size_t i = 0; i < json_length(groups); i++) {
		json_object *group = json_object_array_get_idx(groups, i);

		if (text_equal(json_member_string(group, "file"), output->file) &&
		    text_equal(json_member_string(group, "rule"), output->rule))
			return group;
	}

	json_object *group = json_append_object(groups);

	json_set_optional(group, "file", output->file);
	json_set_optional(group, "rule", output->rule);
	return group;
}

static void write_output(json_object *root, enum output_kind kind,
			 const struct owned_output *output)
{
	json_object *group = group_for(root, output);
	json_object *keys = json_member(group, output_types[kind]->plural);

	if (!keys)
		keys = json_set_array(group, output_types[kind]->plural);
	json_append(keys, must(json_object_new_string(output->key)));
}

static void write_files(json_object *files, const struct state *state)
{
	FOREACH(file, state->files) {
		json_object *entry = json_set_object(files, file->path);

		if (file->requirement != REQUIREMENT_NONE)
			json_set_bool(entry, "required", file->requirement == REQUIREMENT_HERE);
		if (file->skipped.count)
			json_set_strv(entry, "skipped", &file->skipped);
	}
}

char *state_format(const struct state *state)
{
	if (state_is_empty(state))
		return NULL;

	CLEANUP(json_putp) json_object *root = json_new_object();

	json_set(root, "version", must(json_object_new_int(STATE_VERSION)));
	json_set_optional(root, "rules", state->rules_hash);
	FOREACH_OUTPUT_KIND(kind)
		FOREACH(output, state->outputs[kind])
			write_output(root, kind, output);
	if (state->files.count)
		write_files(json_set_object(root, "files"), state);
	if (state->readiness_taints.count)
		json_set_strv(root, "readinessTaints", &state->readiness_taints);
	json_set_optional(root, "boot", state->boot_id);
	if (state->latches.count)
		json_set_strmap(root, "latches", &state->latches);
	return xstrdup(json_text(root, false));
}

static void read_list(json_object *array, struct strv *list)
{
	for (size_t i = 0; i < json_length(array); i++) {
		json_object *item = json_object_array_get_idx(array, i);

		if (json_object_is_type(item, json_type_string))
			strv_add(list, json_object_get_string(item));
	}
}

static void read_group(struct state *state, json_object *group)
{
	FOREACH_OUTPUT_KIND(kind) {
		CLEANUP(strv_clear) struct strv keys = {};

		read_list(json_member(group, output_types[kind]->plural), &keys);
		FOREACH(key, keys)
			state_add_output(state, kind, *key, json_member_string(group, "file"),
					 json_member_string(group, "rule"));
	}
}

static enum requirement read_requirement(json_object *required)
{
	if (!json_object_is_type(required, json_type_boolean))
		return REQUIREMENT_NONE;
	return json_object_get_boolean(required) ? REQUIREMENT_HERE : REQUIREMENT_ELSEWHERE;
}

static void read_files(struct state *state, json_object *files)
{
	if (!json_object_is_type(files, json_type_object))
		return;

	json_object_object_foreach(files, path, entry) {
		struct file_memory *file = VECTOR_FIND_OR_ADD(state->files, path);

		file->requirement = read_requirement(json_member(entry, "required"));
		read_list(json_member(entry, "skipped"), &file->skipped);
	}
}

struct state state_parse(const char *text)
{
	if (!text)
		return (struct state){};

	CLEANUP(json_putp) json_object *root = json_parse_object(text, strlen(text));
	json_object *groups = json_member(root, "owned");
	struct state state = {};

	if (json_object_get_int(json_member(root, "version")) != STATE_VERSION)
		return (struct state){ .unreadable = true };

	for (size_t i = 0; i < json_length(groups); i++)
		read_group(&state, json_object_array_get_idx(groups, i));
	read_files(&state, json_member(root, "files"));
	read_list(json_member(root, "readinessTaints"), &state.readiness_taints);
	json_to_strmap(json_member(root, "latches"), &state.latches);
	state.rules_hash = xstrdup(json_member_string(root, "rules"));
	state.boot_id = xstrdup(json_member_string(root, "boot"));
	/* The agent writes no annotation that says nothing, so this one is to be removed. */
	state.unreadable = state_is_empty(&state);
	return state;
}
