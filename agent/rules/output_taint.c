#include "base/file.h"
#include "base/label.h"
#include "rules/output.h"

static bool is_effect(const char *text)
{
	return text_equal(text, "NoSchedule") || text_equal(text, "PreferNoSchedule") ||
	       text_equal(text, "NoExecute");
}

static bool key_is_valid(const char *key_and_effect)
{
	AUTO_FREE char *key = xstrdup(key_and_effect);
	char *colon = strchr(key, ':');

	if (!colon)
		return false;
	*colon = '\0';
	return is_effect(colon + 1) && strchr(key, '/') && label_key_is_claimable(key) &&
	       !text_starts_with(key, LABEL_PREFIX);
}

const struct output_type taint_type = {
	.name = "taint",
	.plural = "taints",
	.part = PART_TAINTS,
	.field = "taints",
	.key_is_valid = key_is_valid,
	.value_is_valid = label_value_is_valid,
	.budget = 4 * KIB,
};
