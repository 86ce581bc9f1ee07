/* Text to a status. Whoever may patch a Node can have written it, so nothing is taken on trust. */
#include "base/json.h"
#include "publish/status.h"

static char *copy_member(json_object *object, const char *key)
{
	return xstrdup(json_member_string(object, key));
}

/* 0 unless it is a count. */
static size_t read_count(json_object *object, const char *key)
{
	json_object *member = json_member(object, key);

	return json_object_is_type(member, json_type_int) ? MAX(json_object_get_int(member), 0) : 0;
}

static bool read_flag(json_object *object, const char *key)
{
	json_object *member = json_member(object, key);

	return json_object_is_type(member, json_type_boolean) && json_object_get_boolean(member);
}

static void read_tags(json_object *object, const char *key, struct tags *tags)
{
	const char *digits = json_member_string(object, key);

	if (digits)
		buffer_add(&tags->digits, digits, strlen(digits));
}

/* A state that a later version has added reads as unknown. */
static enum rule_state state_named(const char *name)
{
	for (enum rule_state state = 0; state < STATE_COUNT; state++)
		if (text_equal(name, rule_state_names[state]))
			return state;
	return STATE_UNKNOWN;
}

static bool read_rules(json_object *rules, struct status *status)
{
	if (!json_object_is_type(rules, json_type_object))
		return false;

	json_object_object_foreach(rules, name, entry) {
		struct rule_status *rule = VECTOR_FIND_OR_ADD(status->rules, name);
		const char *state = json_member_string(entry, "state");
		const char *since = json_member_string(entry, "since");

		if (!state || !since || !timestamp_parse(since, &rule->since))
			return false;
		rule->state = state_named(state);
		rule->cause = copy_member(entry, "cause");
		rule->version = copy_member(entry, "version");
		rule->required = read_flag(entry, "required");
		rule->dry_run = read_flag(entry, "dryRun");
		rule->digest = copy_member(entry, "digest");
		read_tags(entry, "labels", &rule->labels);
	}
	return true;
}

static bool read_broken(json_object *list, struct status *status)
{
	for (size_t i = 0; i < json_length(list); i++) {
		json_object *entry = json_object_array_get_idx(list, i);
		struct broken_status *broken = VECTOR_PUSH(status->broken);

		broken->file = copy_member(entry, "file");
		broken->error = copy_member(entry, "error");
		if (!broken->file || !broken->error)
			return false;
	}
	return true;
}

static bool read_losses(json_object *list, struct status *status)
{
	for (size_t i = 0; i < json_length(list); i++) {
		json_object *entry = json_object_array_get_idx(list, i);
		struct loss *loss = VECTOR_PUSH(status->losses);

		*loss = (struct loss){ .kind = read_flag(entry, "taint") ? LOSS_ADMISSION
									 : LOSS_LABEL,
				       .rule = copy_member(entry, "rule"),
				       .digest = copy_member(entry, "digest"),
				       .was = copy_member(entry, "was"),
				       .key = copy_member(entry, "label"),
				       .value = copy_member(entry, "value") };
		if (!loss->rule || !loss->digest || (loss->kind == LOSS_LABEL && !loss->key))
			return false;
	}
	return true;
}

bool status_parse(const char *text, struct status *status)
{
	*status = (struct status){};
	if (!text || strlen(text) > STATUS_MAX_SIZE)
		return false;

	CLEANUP(json_putp) json_object *root = json_parse_object(text, strlen(text));
	json_object *omitted = json_member(root, "omitted");

	status->agent = copy_member(root, "agent");
	status->hash = copy_member(root, "hash");
	status->boot = copy_member(root, "boot");
	read_tags(root, "unlisted", &status->unlisted);
	status->omitted_ready = read_count(omitted, "ready");
	status->omitted_other = read_count(omitted, "other");
	status->omitted_broken = read_count(omitted, "broken");
	status->omitted_unlisted = read_count(omitted, "unlisted");

	bool valid = read_count(root, "format") == STATUS_FORMAT && status->agent && status->hash &&
		     read_rules(json_member(root, "rules"), status) &&
		     read_broken(json_member(root, "broken"), status) &&
		     read_losses(json_member(root, "losses"), status);

	if (!valid)
		status_clear(status);
	return valid;
}
