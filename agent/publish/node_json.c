#include "publish/node_json.h"

#include <inttypes.h>

#include "base/label.h"
#include "kube/query.h"

#define NODES "/api/v1/nodes"
#define FIELD_MANAGER "?fieldManager=driverlabel"

struct request node_read_request(const char *name)
{
	return (struct request){ .verb = "get",
				 .path = xasprintf(NODES "/%s", name),
				 .timeout = REQUEST_TIMEOUT };
}

/* The write then fails with 409 if the Node is no longer the one that it was decided on. */
static void require_version(json_object *metadata, const struct node *node)
{
	AUTO_FREE char *version = xasprintf("%" PRIu64, node->version);

	json_set_string(metadata, "resourceVersion", version);
}

static void write_labels(json_object *body, const struct node *node, const struct patch *patch)
{
	json_object *metadata = json_set_object(body, "metadata");
	json_object *labels = json_set_object(metadata, "labels");

	FOREACH(change, patch->changes)
		if (change->target == TARGET_LABEL)
			json_set_string(labels, change->key, change->value);
	json_set_string(json_set_object(metadata, "annotations"), ANNOTATION_OWNED, patch->owned);
	if (patch->unconditional)
		json_set_string(metadata, "uid", node->uid);
	else
		require_version(metadata, node);
}

/* Any patch replaces the whole list, so only the version protects other writers' taints. */
static void write_taints(json_object *body, const struct node *node, const char *effect)
{
	json_object *taints = json_set_array(json_set_object(body, "spec"), "taints");

	require_version(json_set_object(body, "metadata"), node);
	FOREACH(taint, node->taints)
		if (effect || !text_equal(taint->key, TAINT_KEY))
			json_append(taints,
				    must(json_parse_object(taint->source, strlen(taint->source))));
	if (effect) {
		json_object *own = json_append_object(taints);

		json_set_string(own, "key", TAINT_KEY);
		json_set_string(own, "effect", effect);
	}
}

static void write_condition(json_object *body, const struct node *node,
			    const struct condition *condition)
{
	json_object *entry =
		json_append_object(json_set_array(json_set_object(body, "status"), "conditions"));
	AUTO_FREE char *now = timestamp_format(time(NULL));

	json_set_string(entry, "type", CONDITION_TYPE);
	if (!condition->status) {
		/* On a Node with no list of conditions, the directive would be stored as one. */
		require_version(json_set_object(body, "metadata"), node);
		json_set_string(entry, "$patch", "delete");
		return;
	}
	json_set_string(entry, "status", condition->status);
	json_set_string(entry, "reason", condition->reason);
	json_set_string(entry, "message", condition->message);
	json_set_string(entry, "lastHeartbeatTime", now);
	json_set_string(entry, "lastTransitionTime", text_or(condition->since, now));
}

struct request node_write_request(const struct node *node, const struct patch *patch)
{
	CLEANUP(json_putp) json_object *body = json_new_object();
	bool status = patch_target(patch) == TARGET_CONDITION;

	if (status)
		write_condition(body, node, &patch->condition);
	else if (patch_target(patch) == TARGET_TAINT)
		write_taints(body, node, patch->changes.items[0].value);
	else
		write_labels(body, node, patch);

	return (struct request){
		.verb = "patch",
		.path = xasprintf(NODES "/%s%s" FIELD_MANAGER, node->name, status ? "/status" : ""),
		/* A plain merge patch would replace every condition, Ready included. */
		.header = status ? "Content-Type: application/strategic-merge-patch+json"
				 : "Content-Type: application/merge-patch+json",
		.body = xstrdup(json_text(body, false)),
		.timeout = REQUEST_TIMEOUT,
	};
}

static bool read_taints(struct node *node, json_object *taints)
{
	for (size_t i = 0; i < json_length(taints); i++) {
		json_object *taint = json_object_array_get_idx(taints, i);
		const char *key = json_member_string(taint, "key");

		if (!key)
			return false;
		*VECTOR_PUSH(node->taints) =
			(struct taint){ xstrdup(key), xstrdup(json_member_string(taint, "effect")),
					xstrdup(json_text(taint, false)) };
	}
	return true;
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
	json_object *annotations = json_member(metadata, "annotations");

	node->name = xstrdup(json_member_string(metadata, "name"));
	node->uid = xstrdup(json_member_string(metadata, "uid"));
	node->version = resource_version_of(object);
	node->owned = xstrdup(json_member_string(annotations, ANNOTATION_OWNED));
	node->skip = xstrdup(json_member_string(annotations, ANNOTATION_SKIP));
	read_condition(node, json_member(json_member(object, "status"), "conditions"));

	bool valid = text_equal(json_member_string(object, "kind"), "Node") &&
		     text_equal(node->name, name) && node->uid && node->version &&
		     json_to_strmap(json_member(metadata, "labels"), &node->labels) &&
		     read_taints(node, json_member(json_member(object, "spec"), "taints"));

	return valid ? TAKE(node) : NULL;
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

struct reply node_reply(const struct response *response, const char *name, const char **error)
{
	*error = response->error;
	if (response->error)
		return (struct reply){ .kind = kind_of_error(response),
				       .retry_after = response->retry_after };

	struct node *node = node_from_json(response->body, name);

	if (!node)
		*error = "the reply is not this Node as whole, valid JSON";
	return (struct reply){ .kind = node ? REPLY_OK : REPLY_FAILED, .node = node };
}
