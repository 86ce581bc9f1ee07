/* Intel's Speed Select, which gives some cores a higher base frequency than the rest. */
#include "probes/values.h"
#include "probes/x86.h"

static void list(const struct inquiry *inquiry, struct fact_set *set)
{
	CLEANUP(strv_clear) struct strv processors = {};
	long long nominal_mhz = x86_leaf(0x16, 0).value[EAX] & 0xffff;

	if (!nominal_mhz)
		return;
	values_list(set, SYS_CPU, "cpu[0-9]*", &processors);
	FOREACH(processor, processors) {
		AUTO_FREE char *text = values_read(set, *processor, "cpufreq/base_frequency");
		long long khz;

		if (text && text_to_integer(text, &khz) && khz / 1000 > nominal_mhz)
			values_put_truth(set, "bf.enabled", true);
	}
}

const struct source cpu_sst_source = { "cpu.sst", list, .changes_with = "cpu", .is_feature = true,
				       .names = NAMES("bf.enabled") };
