/* Sockets and threads, among the processors that are online. */
#include "probes/values.h"

static void list(const struct inquiry *inquiry, struct fact_set *set)
{
	CLEANUP(strv_clear) struct strv processors = {}, sockets = {};
	bool has_threads = false;

	values_list(set, SYS_CPU, "cpu[0-9]*", &processors);
	FOREACH(processor, processors) {
		AUTO_FREE char *siblings =
			values_read(set, *processor, "topology/thread_siblings_list");
		AUTO_FREE char *socket =
			values_read(set, *processor, "topology/physical_package_id");

		has_threads |= siblings && strpbrk(siblings, ",-");
		if (socket)
			strv_add_unique(&sockets, socket);
	}
	if (!sockets.count)
		return;
	values_put_truth(set, "hardware_multithreading", has_threads);
	values_put_number(set, "socket_count", (long long)sockets.count);
}

const struct source cpu_topology_source = {
	"cpu.topology",
	list,
	.changes_with = "cpu",
	.is_feature = true,
	.names = NAMES("hardware_multithreading", "socket_count"),
};
