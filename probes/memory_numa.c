/* The machine's NUMA nodes. */
#include "probes/values.h"

static void list(const struct inquiry *inquiry, struct fact_set *set)
{
	CLEANUP(strv_clear) struct strv nodes = {};

	values_list(set, "/sys/bus/node/devices", "*", &nodes);
	if (!nodes.count)
		return;
	values_put_truth(set, "is_numa", nodes.count > 1);
	values_put_number(set, "node_count", (long long)nodes.count);
}

const struct source memory_numa_source = {
	"memory.numa",		list,
	.changes_with = "node", .is_feature = true,
	.lack = LACK_FAILS,	.names = NAMES("is_numa", "node_count"),
};
