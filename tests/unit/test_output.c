/* What each kind of output accepts. */
#include "tests/unit/unit.h"

TEST(each_kind_takes_only_what_the_server_would_and_a_rule_may_own)
{
	static const struct {
		enum output_kind kind;
		const char *key, *value;
		bool valid;
	} rows[] = {
		{ OUTPUT_LABEL, "a.com/b", "c", true },
		{ OUTPUT_LABEL, "kubernetes.io/os", "c", false },
		{ OUTPUT_ANNOTATION, "a.com/b", "Zürich, and \"more\"\n", true },
		{ OUTPUT_ANNOTATION, "a.com/b", "\xff", false },
		{ OUTPUT_ANNOTATION, "driverlabel/skip", "*", false },
		{ OUTPUT_TAINT, "a.com/b:NoExecute", "", true },
		{ OUTPUT_TAINT, "a.com/b", "", false },
		{ OUTPUT_TAINT, "a.com/b:Never", "", false },
		{ OUTPUT_TAINT, "bare:NoSchedule", "", false },
		{ OUTPUT_TAINT, "node.kubernetes.io/unschedulable:NoSchedule", "", false },
		{ OUTPUT_RESOURCE, "a.com/b", "1.5Gi", true },
		{ OUTPUT_RESOURCE, "a.com/b", "0", true },
		{ OUTPUT_RESOURCE, "cpu", "1", false },
		{ OUTPUT_RESOURCE, "a.com/b", "1500m", false },
		{ OUTPUT_RESOURCE, "a.com/b", "-1", false },
		{ OUTPUT_RESOURCE, "a.com/b", "", false },
		{ OUTPUT_RESOURCE, "a.com/b", "1K", false },
		{ OUTPUT_RESOURCE, "a.com/b", "1e", false },
		{ OUTPUT_RESOURCE, "a.com/b", "8Ei", false },
		{ OUTPUT_RESOURCE, "a.com/b", "1e9223372036854775807", false },
	};

	EACH(row, rows)
		if (output_is_valid(row->kind, row->key, row->value) != row->valid)
			fail_msg("%s=%s", row->key, row->value);
}

TEST(an_amount_is_the_same_however_the_server_spells_it)
{
	static const char *const same[][2] = {
		{ "1000", "1k" }, { "2048Mi", "2Gi" }, { "0.5Ki", "512" },
		{ "3000m", "3" }, { "12e3", "+12k" },  { "1E", "1e18" },
	};

	EACH(pair, same)
		assert_true(output_values_equal(OUTPUT_RESOURCE, (*pair)[0], (*pair)[1]));
	assert_false(output_values_equal(OUTPUT_RESOURCE, "1k", "1Ki"));
	assert_false(output_values_equal(OUTPUT_LABEL, "1k", "1000"));
}
