/* Whether any swap space is in use. */
#include "probes/values.h"

static void list(const struct inquiry *inquiry, struct fact_set *set)
{
	AUTO_FREE char *table = values_read(set, "/proc", "swaps");

	/* Its first line is a heading. */
	if (table)
		values_put_truth(set, "enabled", strchr(table, '\n'));
	set->polled = true;
}

const struct source memory_swap_source = { "memory.swap", list, .is_feature = true,
					   .lack = LACK_FAILS, .names = NAMES("enabled") };
