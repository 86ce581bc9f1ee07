#include "publish/patch_json.h"

#include <inttypes.h>

#include "base/label.h"
#include "publish/state_json.h"

#define FIELD_MANAGER "?fieldManager=driverlabel"
#define MERGE_PATCH "Content-Type: application/merge-patch+json"
#define STRATEGIC_PATCH "Content-Type: application/strategic-merge-patch+json"
#define JSON_PATCH "Content-Type: application/json-patch+json"
#define STATE_POINTER "/metadata/annotations/driverlabel~1state"

/* The member, which is added if it is not there yet. */
static json_object *section(json_object *object, const char *key)
{
	json_object *member = json_member(object, key);

	return member ? member : json_set_object(object, key);
}

static void set_annotation(json_object *body, const char *key, const char *value)
{
	json_set_string(section(section(body, "metadata"), "annotations"), key, value);
}

/* The write then fails if the Node is no longer the one that it was decided on. */
static void add_precondition(json_object *body, const struct node *node, const struct patch *patch)
{
	AUTO_FREE char *version = xasprintf("%" PRIu64, node->version);

	if (patch->unconditional)
		json_set_string(section(body, "metadata"), "uid", node->uid);
	else
		json_set_string(section(body, "metadata"), "resourceVersion", version);
}

static void add_notes(json_object *body, const struct patch *patch)
{
	if (patch->carries[NOTE_STATE]) {
		AUTO_FREE char *state = state_format(&patch->state);

		set_annotation(body, ANNOTATION_STATE, state);
	}
	if (patch->carries[NOTE_STATUS])
		set_annotation(body, ANNOTATION_STATUS, patch->status);
}

static void add_outputs(json_object *body, const struct patch *patch)
{
	FOREACH(change, patch->changes) {
		if (change->topic != TOPIC_OUTPUT)
			continue;

		const struct output_type *type = output_types[change->kind];
		json_object *part = section(body, part_members[type->part]);

		json_set_string(section(part, type->field), change->key, change->value);
		if (type->derived_field && change->old)
			json_set_string(section(part, type->derived_field), change->key,
					change->value);
	}
	if (patch->part == PART_METADATA && patch->changes.count)
		set_annotation(body, ANNOTATION_OWNED, patch->owned);
}

/* NULL if the Node has none. */
static json_object *taints_before(const struct node *node)
{
	return node->taint_list ? must(json_tokener_parse(node->taint_list)) : NULL;
}

static json_object *taints_after(const struct node *node, const struct patch *patch)
{
	CLEANUP(json_putp) json_object *before = taints_before(node);
	json_object *after = must(json_object_new_array());

	for (size_t i = 0; i < json_length(before); i++) {
		json_object *taint = json_object_array_get_idx(before, i);
		AUTO_FREE char *key = taint_key_and_effect(taint);

		if (!changes_get(&patch->changes, OUTPUT_TAINT, key))
			json_append(after, json_object_get(taint));
	}
	FOREACH(change, patch->changes) {
		if (!change->value)
			continue;

		json_object *taint = json_append_object(after);
		AUTO_FREE char *key = xstrndup(change->key, strcspn(change->key, ":"));

		json_set_string(taint, "key", key);
		json_set_optional(taint, "value", *change->value ? change->value : NULL);
		json_set_string(taint, "effect", change->key + strlen(key) + 1);
	}
	return after;
}

static void add_condition(json_object *body, const struct node *node, const struct patch *patch)
{
	const struct condition *condition = &patch->condition;
	json_object *entry =
		json_append_object(json_set_array(section(body, "status"), "conditions"));
	AUTO_FREE char *now = timestamp_format(time(NULL));

	json_set_string(entry, "type", CONDITION_TYPE);
	if (!condition->status) {
		/* On a Node with no list of conditions, the directive would be stored as one. */
		add_precondition(body, node, patch);
		json_set_string(entry, "$patch", "delete");
		return;
	}
	json_set_string(entry, "status", condition->status);
	json_set_string(entry, "reason", condition->reason);
	json_set_string(entry, "message", condition->message);
	json_set_string(entry, "lastHeartbeatTime", now);
	json_set_string(entry, "lastTransitionTime", text_or(condition->since, now));
}

static json_object *merge_patch(const struct node *node, const struct patch *patch)
{
	json_object *body = json_new_object();

	switch (patch->part) {
	case PART_CONDITION:
		add_condition(body, node, patch);
		return body;
	case PART_TAINTS:
		/* This replaces the whole list, so only the version protects others' taints. */
		json_set(section(body, "spec"), "taints", taints_after(node, patch));
		break;
	case PART_METADATA:
	case PART_RESOURCES:
		add_outputs(body, patch);
		break;
	}
	add_notes(body, patch);
	add_precondition(body, node, patch);
	return body;
}

static json_object *add_operation(json_object *operations, const char *name, const char *path)
{
	json_object *operation = json_append_object(operations);

	json_set_string(operation, "op", name);
	json_set_string(operation, "path", path);
	return operation;
}

static void add_state_operations(json_object *operations, const struct node *node,
				 const struct patch *patch)
{
	AUTO_FREE char *state = state_format(&patch->state);

	if (!state) {
		add_operation(operations, "remove", STATE_POINTER);
		return;
	}
	if (!node->values[OUTPUT_ANNOTATION].count) {
		json_set(add_operation(operations, "test", "/metadata/annotations"), "value", NULL);
		json_set_object(add_operation(operations, "add", "/metadata/annotations"), "value");
	}
	json_set_string(add_operation(operations, "add", STATE_POINTER), "value", state);
}

/* On a busy Node the version is always out of date, but the list of taints seldom is. */
static json_object *tested_taints_patch(const struct node *node, const struct patch *patch)
{
	json_object *operations = must(json_object_new_array());

	json_set_string(add_operation(operations, "test", "/metadata/uid"), "value", node->uid);
	json_set(add_operation(operations, "test", "/spec/taints"), "value", taints_before(node));
	json_set(add_operation(operations, "add", "/spec/taints"), "value",
		 taints_after(node, patch));
	if (patch->carries[NOTE_STATE])
		add_state_operations(operations, node, patch);
	return operations;
}

static const char *content_type(const struct patch *patch)
{
	if (patch_tests_taints(patch))
		return JSON_PATCH;
	/* A plain merge patch would replace every condition, Ready included. */
	return patch->part == PART_CONDITION ? STRATEGIC_PATCH : MERGE_PATCH;
}

struct request patch_request(const struct node *node, const struct patch *patch)
{
	CLEANUP(json_putp)
	json_object *body = patch_tests_taints(patch) ? tested_taints_patch(node, patch)
						      : merge_patch(node, patch);
	bool is_status = text_equal(part_members[patch->part], "status");

	return (struct request){
		.verb = "patch",
		.path = xasprintf(NODES_PATH "/%s%s" FIELD_MANAGER, node->name,
				  is_status ? "/status" : ""),
		.header = content_type(patch),
		.body = xstrdup(json_text(body, false)),
		.timeout = REQUEST_TIMEOUT,
	};
}
