#include "base/file.h"
#include "base/label.h"
#include "rules/output.h"

#define MAX_VALUE KIB

/* The agent's own annotations steer it, so no rule may write one. */
static bool key_is_valid(const char *key)
{
	return label_key_is_claimable(key) && !text_starts_with(key, LABEL_PREFIX);
}

/* Bytes that are not UTF-8 would come back from the server changed. */
static bool value_is_valid(const char *value)
{
	AUTO_FREE char *as_sent = text_escape(value, false);

	return strlen(value) <= MAX_VALUE && text_equal(as_sent, value);
}

const struct output_type annotation_type = {
	.name = "annotation",
	.plural = "annotations",
	.part = PART_METADATA,
	.field = "annotations",
	.key_is_valid = key_is_valid,
	.value_is_valid = value_is_valid,
	.budget = 16 * KIB,
	.values_are_annotations = true,
};
