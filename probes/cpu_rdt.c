/* Intel's Resource Director Technology, which monitors and divides caches and bandwidth. */
#include "probes/values.h"
#include "probes/x86.h"

static bool has_bit(uint32_t leaf, uint32_t subleaf, enum x86_register from, unsigned bit)
{
	return x86_leaf(leaf, subleaf).value[from] >> bit & 1;
}

static void put_if(struct fact_set *set, const char *name, bool is_present)
{
	if (is_present)
		values_put_truth(set, name, true);
}

/* It is there only while the host has resctrl mounted. The default group takes one class. */
static void put_classes(const struct inquiry *inquiry, struct fact_set *set)
{
	CLEANUP(fact_set_clear) struct fact_set outcome = {};
	AUTO_FREE char *text =
		values_read_host(inquiry, &outcome, "/sys/fs/resctrl/info/L3/num_closids");
	long long classes;

	set->polled = true;
	if (outcome.doubt.cause)
		fact_set_put_unknown(set, "RDTL3CA_NUM_CLOSID", outcome.doubt.cause);
	else if (text && text_to_integer(text, &classes))
		values_put_number(set, "RDTL3CA_NUM_CLOSID", classes - 1);
}

static void list(const struct inquiry *inquiry, struct fact_set *set)
{
	bool monitors = has_bit(7, 0, EBX, 12) && has_bit(0xf, 0, EDX, 1);
	bool divides = has_bit(7, 0, EBX, 15);

	put_if(set, "RDTMON", monitors);
	put_if(set, "RDTCMT", monitors && has_bit(0xf, 1, EDX, 0));
	put_if(set, "RDTMBM", monitors && has_bit(0xf, 1, EDX, 1) && has_bit(0xf, 1, EDX, 2));
	put_if(set, "RDTL3CA", divides && has_bit(0x10, 0, EBX, 1));
	put_if(set, "RDTL2CA", divides && has_bit(0x10, 0, EBX, 2));
	put_if(set, "RDTMBA", divides && has_bit(0x10, 0, EBX, 3));
	if (fact_set_find(set, "RDTL3CA"))
		put_classes(inquiry, set);
}

const struct source cpu_rdt_source = {
	"cpu.rdt",
	list,
	.is_feature = true,
	.names = NAMES("RDTMON", "RDTCMT", "RDTMBM", "RDTL3CA", "RDTL3CA_NUM_CLOSID", "RDTL2CA",
		       "RDTMBA"),
};
