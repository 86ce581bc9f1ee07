/* The state of the intel_pstate driver, which sets the processors' frequency. */
#include "probes/values.h"

/* Only if every policy that is in use has the same one. */
static void put_governor(struct fact_set *set)
{
	CLEANUP(strv_clear) struct strv policies = {}, governors = {};

	values_list(set, SYS_CPU "/cpufreq", "policy*", &policies);
	FOREACH(policy, policies) {
		AUTO_FREE char *processors = values_read(set, *policy, "affected_cpus");
		if (!processors || !*processors)
			continue;
		AUTO_FREE char *governor = values_read(set, *policy, "scaling_governor");
		if (governor)
			strv_add_unique(&governors, governor);
	}
	if (governors.count == 1)
		fact_set_put_value(set, "scaling_governor", governors.items[0]);
}

static void list(const struct inquiry *inquiry, struct fact_set *set)
{
	AUTO_FREE char *status = values_read(set, SYS_CPU, "intel_pstate/status");

	set->polled = status;
	if (!status || text_equal(status, "off"))
		return;
	AUTO_FREE char *no_turbo = values_read(set, SYS_CPU, "intel_pstate/no_turbo");
	fact_set_put_value(set, "status", status);
	if (no_turbo)
		values_put_truth(set, "turbo", text_equal(no_turbo, "0"));
	if (text_equal(status, "active"))
		put_governor(set);
}

const struct source cpu_pstate_source = { "cpu.pstate", list, .is_feature = true,
					  .names = NAMES("status", "turbo", "scaling_governor") };
