#include "base/file.h"
#include "base/label.h"
#include "rules/output.h"

const struct output_type label_type = {
	.name = "label",
	.plural = "labels",
	.part = PART_METADATA,
	.field = "labels",
	.key_is_valid = label_key_is_publishable,
	.value_is_valid = label_value_is_valid,
	.budget = 64 * KIB,
};
