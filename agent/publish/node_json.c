#include "publish/node_json.h"

#include "base/label.h"
#include "kube/query.h"
#include "publish/state_json.h"

const char *const part_members[] = {
	[PART_METADATA] = "metadata",
	[PART_RESOURCES] = "status",
	[PART_TAINTS] = "spec",
	[PART_CONDITION] = "status",
};

struct request node_read_request(const char *name)
{
	return (struct request){ .verb = "get",
				 .path = xasprintf(NODES_PATH "/%s", name),
				 .timeout = REQUEST_TIMEOUT };
}

char *taint_key_and_effect(json_object *taint)
{
	return xasprintf("%s:%s", text_or(json_member_string(taint, "key"), ""),
			 text_or(json_member_string(taint, "effect"), ""));
}

static bool read_taints(struct node *node, json_object *taints)
{
	for (size_t i = 0; i < json_length(taints); i++) {
		json_object *taint = json_object_array_get_idx(taints, i);
		AUTO_FREE char *key = taint_key_and_effect(taint);

		if (!json_member_string(taint, "key"))
			return false;
		strmap_set(&node->values[OUTPUT_TAINT], key,
			   text_or(json_member_string(taint, "value"), ""));
	}
	if (json_length(taints))
		node->taint_list = xstrdup(json_text(taints, false));
	return true;
}

/* Someone else's annotation may hold a NUL, which is no reason to refuse the Node. */
static bool read_map(struct strmap *values, json_object *map)
{
	if (!json_object_is_type(map, json_type_object))
		return !map;

	json_object_object_foreach(map, key, value) {
		if (!json_object_is_type(value, json_type_string))
			return false;
		strmap_set(values, key, json_object_get_string(value));
	}
	return true;
}

static bool read_outputs(struct node *node, json_object *object, enum output_kind kind)
{
	const struct output_type *type = output_types[kind];
	json_object *field =
		json_member(json_member(object, part_members[type->part]), type->field);

	if (type->part == PART_TAINTS)
		return read_taints(node, field);
	return read_map(&node->values[kind], field);
}

static void read_condition(struct node *node, json_object *conditions)
{
	for (size_t i = 0; i < json_length(conditions); i++) {
		json_object *entry = json_object_array_get_idx(conditions, i);

		if (!text_equal(json_member_string(entry, "type"), CONDITION_TYPE))
			continue;
		node->condition = (struct condition){
			.status = xstrdup(text_or(json_member_string(entry, "status"), "")),
			.reason = xstrdup(json_member_string(entry, "reason")),
			.message = xstrdup(json_member_string(entry, "message")),
			.since = xstrdup(json_member_string(entry, "lastTransitionTime")),
		};
		return;
	}
}

struct node *node_from_json(json_object *object, const char *name)
{
	CLEANUP(node_freep) struct node *node = xcalloc(sizeof(*node));
	json_object *metadata = json_member(object, "metadata");

	node->name = xstrdup(json_member_string(metadata, "name"));
	node->uid = xstrdup(json_member_string(metadata, "uid"));
	node->version = resource_version_of(object);
	if (!text_equal(json_member_string(object, "kind"), "Node") ||
	    !text_equal(node->name, name) || !node->uid || !node->version)
		return NULL;

	FOREACH_OUTPUT_KIND(kind)
		if (!read_outputs(node, object, kind))
			return NULL;
	read_condition(node, json_member(json_member(object, "status"), "conditions"));
	node->state = state_parse(node_annotation(node, ANNOTATION_STATE));
	return TAKE(node);
}

/* A failed `test` in a JSON patch is a 422 too, but the only one that gives no cause. */
static bool is_failed_test(const struct response *response, const struct patch *patch)
{
	json_object *causes = json_member(json_member(response->body, "details"), "causes");
	const char *message = text_or(json_member_string(response->body, "message"), "");

	return patch && patch_tests_taints(patch) && response->code == 422 && !causes &&
	       !strstr(message, "denied");
}

static enum reply_kind kind_of_error(const struct response *response)
{
	/* A load balancer's 404 says nothing about the Node. */
	switch (response->is_status ? response->code : 0) {
	case 404:
		return REPLY_NOT_FOUND;
	case 409:
		return REPLY_CONFLICT;
	case 400:
	case 403:
	case 413:
	case 422:
		return REPLY_REFUSED;
	default:
		return REPLY_FAILED;
	}
}

struct reply node_reply(const struct response *response, const char *name,
			const struct patch *patch, const char **error)
{
	*error = response->error;
	if (is_failed_test(response, patch))
		return (struct reply){ .kind = REPLY_CONFLICT };
	if (response->error)
		return (struct reply){ .kind = kind_of_error(response),
				       .retry_after = response->retry_after };

	struct node *node = node_from_json(response->body, name);

	if (!node)
		*error = "the reply is not this Node as whole, valid JSON";
	return (struct reply){ .kind = node ? REPLY_OK : REPLY_FAILED, .node = node };
}
