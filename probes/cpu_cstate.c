/* Whether the intel_idle driver lets the processors sleep. */
#include "probes/values.h"

static void list(const struct inquiry *inquiry, struct fact_set *set)
{
	AUTO_FREE char *driver = values_read(set, SYS_CPU, "cpuidle/current_driver");

	if (!text_equal(driver, "intel_idle"))
		return;
	AUTO_FREE char *deepest =
		values_read(set, "/sys/module/intel_idle/parameters", "max_cstate");
	if (deepest)
		values_put_truth(set, "enabled", !text_equal(deepest, "0"));
}

const struct source cpu_cstate_source = { "cpu.cstate", list, .is_feature = true,
					  .names = NAMES("enabled") };
