/* A status to text that fits the annotation. */
#include "base/json.h"
#include "publish/status.h"

#define LONG_TEXT 240
#define SHORT_TEXT 80
#define MAX_FILE_NAME 340 /* a ConfigMap's name alone can have 253 bytes */
#define MAX_BROKEN 3
#define MAX_LOSSES 3
#define MAX_UNLISTED_DIGITS 400

/* The rules need some room, whatever else there is to say. */
#define PREAMBLE_LIMIT (STATUS_MAX_SIZE * 3 / 4)
/* Kept free for the counts of what is omitted. */
#define OMITTED_SIZE                                                                      \
	sizeof(",\"omitted\":{\"ready\":99999999,\"other\":99999999,\"broken\":99999999," \
	       "\"unlisted\":1}")

/* When not all rules fit, the later of these go first. A ready rule shows in its labels too. */
enum rank {
	RANK_REQUIRED_FAILING,
	RANK_FAILING,
	RANK_SKIPPED,
	RANK_READY,
	RANK_COUNT,
};

struct draft {
	json_object *root;
	size_t text_limit;
	size_t omitted_ready, omitted_other, omitted_broken;
	bool omitted_unlisted;
};

static enum rank rank_of(const struct rule_status *rule)
{
	if (rule->state == STATE_READY)
		return RANK_READY;
	if (rule->state == STATE_SKIPPED)
		return RANK_SKIPPED;
	return rule->required ? RANK_REQUIRED_FAILING : RANK_FAILING;
}

static size_t size_of(json_object *object)
{
	return strlen(json_text(object, false));
}

static void set_short_text(json_object *object, const char *key, const char *text, size_t limit)
{
	if (!text)
		return;

	AUTO_FREE char *valid = text_escape(text, true);

	if (strlen(valid) > limit) {
		size_t kept = limit - strlen("...");

		while (((unsigned char)valid[kept] & 0xc0) == 0x80) /* inside a character */
			kept--;
		memcpy(valid + kept, "...", sizeof("..."));
	}
	json_set_string(object, key, valid);
}

static void set_count(json_object *object, const char *key, size_t count)
{
	if (count)
		json_set(object, key, must(json_object_new_int64((int64_t)count)));
}

/* Takes the entry. False if the list is full, or there is no room. */
static bool add_to_preamble(struct draft *draft, const char *list, json_object *entry, size_t limit)
{
	json_object *array = json_member(draft->root, list);

	if (json_length(array) >= limit || size_of(draft->root) + size_of(entry) > PREAMBLE_LIMIT) {
		json_object_put(entry);
		return false;
	}
	json_append(array ? array : json_set_array(draft->root, list), entry);
	return true;
}

static void write_losses(struct draft *draft, const struct status *status)
{
	FOREACH(loss, status->losses) {
		json_object *entry = json_new_object();

		json_set_string(entry, "rule", loss->rule);
		json_set_optional(entry, "digest", loss->digest);
		json_set_optional(entry, "was", loss->was);
		switch (loss->kind) {
		case LOSS_LABEL:
			json_set_string(entry, "label", loss->key);
			json_set_optional(entry, "value", loss->value);
			break;
		case LOSS_ADMISSION:
			json_set_bool(entry, "taint", true);
			break;
		}
		if (!add_to_preamble(draft, "losses", entry, MAX_LOSSES))
			return;
	}
}

static void write_broken(struct draft *draft, const struct status *status)
{
	FOREACH(broken, status->broken) {
		json_object *entry = json_new_object();

		set_short_text(entry, "file", broken->file, MAX_FILE_NAME);
		set_short_text(entry, "error", broken->error, draft->text_limit);
		draft->omitted_broken += !add_to_preamble(draft, "broken", entry, MAX_BROKEN);
	}
}

static json_object *rule_to_json(const struct rule_status *rule, size_t text_limit)
{
	json_object *entry = json_new_object();
	AUTO_FREE char *since = timestamp_format(rule->since);

	json_set_string(entry, "state", rule_state_names[rule->state]);
	json_set_string(entry, "since", since);
	set_short_text(entry, "cause", rule->cause, text_limit);
	set_short_text(entry, "version", rule->version, SHORT_TEXT);
	if (rule->required)
		json_set_bool(entry, "required", true);
	if (rule->dry_run)
		json_set_bool(entry, "dryRun", true);
	json_set_optional(entry, "digest", rule->digest);
	json_set_optional(entry, "labels", rule->labels.digits.text);
	return entry;
}

/* False if it would take more than `room`, from which its size is otherwise subtracted. */
static bool add_rule(struct draft *draft, const struct rule_status *rule, size_t *room)
{
	CLEANUP(json_putp) json_object *alone = json_new_object();
	json_object *entry = rule_to_json(rule, draft->text_limit);

	json_set(alone, rule->name, entry);

	size_t size = size_of(alone) - strlen("{}") + strlen(",");

	if (size > *room)
		return false;
	*room -= size;
	json_set(json_member(draft->root, "rules"), rule->name, json_object_get(entry));
	return true;
}

static void write_rules(struct draft *draft, const struct status *status)
{
	json_set_object(draft->root, "rules");

	size_t room = STATUS_MAX_SIZE - MIN(size_of(draft->root) + OMITTED_SIZE, STATUS_MAX_SIZE);
	bool full = false;

	for (enum rank rank = 0; rank < RANK_COUNT; rank++) {
		FOREACH(rule, status->rules) {
			if (rank_of(rule) != rank)
				continue;
			full = full || !add_rule(draft, rule, &room);
			draft->omitted_ready += full && rank == RANK_READY;
			draft->omitted_other += full && rank != RANK_READY;
		}
	}
}

static void write_omitted(const struct draft *draft)
{
	CLEANUP(json_putp) json_object *omitted = json_new_object();

	set_count(omitted, "ready", draft->omitted_ready);
	set_count(omitted, "other", draft->omitted_other);
	set_count(omitted, "broken", draft->omitted_broken);
	set_count(omitted, "unlisted", draft->omitted_unlisted);
	if (json_object_object_length(omitted))
		json_set(draft->root, "omitted", TAKE(omitted));
}

static char *format_with(const struct status *status, size_t text_limit, bool *has_all_rules)
{
	CLEANUP(json_putp) json_object *root = json_new_object();
	struct draft draft = { .root = root, .text_limit = text_limit };

	set_count(root, "format", STATUS_FORMAT);
	set_short_text(root, "agent", status->agent, SHORT_TEXT);
	set_short_text(root, "hash", status->hash, SHORT_TEXT);
	set_short_text(root, "boot", status->boot, SHORT_TEXT);
	write_losses(&draft, status);
	write_broken(&draft, status);
	draft.omitted_unlisted = status->unlisted.digits.length > MAX_UNLISTED_DIGITS;
	if (!draft.omitted_unlisted)
		json_set_optional(root, "unlisted", status->unlisted.digits.text);
	write_rules(&draft, status);
	write_omitted(&draft);

	*has_all_rules = !draft.omitted_ready && !draft.omitted_other;
	return xstrdup(json_text(root, false));
}

char *status_format(const struct status *status)
{
	bool has_all_rules;
	AUTO_FREE char *text = format_with(status, LONG_TEXT, &has_all_rules);

	return has_all_rules ? TAKE(text) : format_with(status, SHORT_TEXT, &has_all_rules);
}
