#include "cli/expiry.h"

#include "base/label.h"

bool stale_limit_parse(const char *text, struct stale_limit *limit)
{
	bool is_percentage = text_ends_with(text, "%");
	AUTO_FREE char *digits = xstrndup(text, strlen(text) - is_percentage);
	long long number;

	if (!text_only(digits, DIGITS) || !text_to_integer(digits, &number) ||
	    (is_percentage && number > 100))
		return false;
	*limit = (struct stale_limit){ (size_t)number, is_percentage };
	return true;
}

size_t stale_limit_of(struct stale_limit limit, size_t fleet)
{
	if (!limit.is_percentage || !limit.number)
		return limit.number;
	return MAX(fleet * limit.number / 100, 1);
}

static void add_suspect(struct suspects *suspects, const struct fleet_node *node)
{
	struct suspect *suspect = VECTOR_FIND_OR_ADD(*suspects, node->name);

	suspect->last_beat = node->heartbeat.last;
}

void expiry_suspect(void *data, const struct fleet_node *node, time_t now)
{
	struct expiry *expiry = data;

	if (!heartbeat_is_older(&node->heartbeat, expiry->age, now))
		return;
	if (node->heartbeat.interval > expiry->age) {
		expiry->too_slow++;
		return;
	}
	add_suspect(&expiry->suspects, node);
	expiry->watch_time = MAX(expiry->watch_time, node->heartbeat.interval + HEARTBEAT_RECOVERY);
}

/* Any other time is a beat, even an earlier one: the agent's clock may have been set back. */
bool suspect_is_silent(const struct suspect *suspect, const struct fleet_node *node)
{
	return node->heartbeat.kind == HEARTBEAT_PROMISED &&
	       node->heartbeat.last == suspect->last_beat;
}

void expiry_confirm(void *data, const struct fleet_node *node, time_t now)
{
	struct expiry *expiry = data;
	const struct suspect *suspect = VECTOR_FIND(expiry->suspects, node->name);

	expiry->beating += node->heartbeat.kind == HEARTBEAT_PROMISED;
	if (suspect && suspect_is_silent(suspect, node))
		add_suspect(&expiry->dead, node);
}

static bool rule_gives(const char *name, const char *key, const struct status *status)
{
	static const char *const suffixes[] = { "", SUFFIX_VERSION, SUFFIX_COUNT };
	const struct rule_status *rule = VECTOR_FIND(status->rules, name);

	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
		AUTO_FREE char *usual = label_key_for(name, suffixes[i]);

		if (text_equal(key, usual))
			return true;
	}
	return rule && tags_have(&rule->labels, key);
}

/* A living agent stops owning a skipped rule's labels. This skip came after the agent's death. */
static bool is_skipped(const char *key, const struct strv *skips, const struct status *status)
{
	FOREACH(name, *skips)
		if (text_equal(*name, "*") || rule_gives(*name, key, status))
			return true;
	return false;
}

static void sort_owned_keys(const struct fleet_node *node, struct strv *removed, struct strv *kept)
{
	CLEANUP(strv_clear) struct strv owned = {};
	CLEANUP(strv_clear) struct strv skips = {};
	CLEANUP(status_clear) struct status status;

	status_parse(node->status, &status);
	strv_split(&owned, node->owned, ",");
	/* A space may be part of an imported rule's name, or may separate names. */
	strv_split(&skips, node->skip, ",\n");
	strv_split(&skips, node->skip, ", \n");
	FOREACH(key, owned) {
		if (!label_key_is_publishable(*key) || !json_member(node->labels, *key))
			continue;
		/* The mark of a skip says nothing about a driver, and a later prune needs it. */
		if (text_ends_with(*key, SUFFIX_MANAGED) || is_skipped(*key, &skips, &status))
			strv_add(kept, *key);
		else
			strv_add(removed, *key);
	}
}

char *expiry_patch(const struct fleet_node *node, time_t now, struct strv *removed)
{
	CLEANUP(json_putp) json_object *patch = json_new_object();
	CLEANUP(strv_clear) struct strv kept = {};
	json_object *metadata = json_set_object(patch, "metadata");
	json_object *labels = json_set_object(metadata, "labels");
	json_object *old_metadata = json_member(node->object, "metadata");

	sort_owned_keys(node, removed, &kept);

	AUTO_FREE char *owned = kept.count ? strv_join(&kept, ",") : NULL;

	json_set_string(metadata, "resourceVersion",
			json_member_string(old_metadata, "resourceVersion"));
	FOREACH(key, *removed)
		json_set_string(labels, *key, NULL);
	json_set_string(json_set_object(metadata, "annotations"), ANNOTATION_OWNED, owned);
	heartbeat_write_expiry(patch, &node->heartbeat, now);
	return xstrdup(json_text(patch, false));
}

static void suspects_clear(struct suspects *suspects)
{
	FOREACH(suspect, *suspects)
		free(suspect->name);
	free(suspects->items);
}

void expiry_clear(struct expiry *expiry)
{
	suspects_clear(&expiry->suspects);
	suspects_clear(&expiry->dead);
	*expiry = (struct expiry){};
}
