/* Who made the processor, which model it is, and what it runs under. */
#include "probes/values.h"
#include "probes/x86.h"

struct maker {
	const char *signature, *name;
};

/* Of processors and of hypervisors. Each list ends with the name for any other. */
static const struct maker x86_makers[] = {
	{ "GenuineIntel", "Intel" },  { "AuthenticAMD", "AMD" },    { "HygonGenuine", "Hygon" },
	{ "CentaurHauls", "VIA" },    { "VIA VIA VIA ", "VIA" },    { "KVMKVMKVM", "KVM" },
	{ "Linux KVM Hv", "KVM" },    { "TCGTCGTCGTCG", "QEMU" },   { "Microsoft Hv", "MSVM" },
	{ "VMwareVMware", "VMware" }, { "XenVMMXenVMM", "XenHVM" }, { "bhyve bhyve ", "Bhyve" },
	{ "ACRNACRNACRN", "ACRN" },   { "Apple VZ", "Apple" },	    { NULL, "VendorUnknown" },
};
static const struct maker arm_makers[] = {
	{ "41", "ARM" },    { "42", "Broadcom" }, { "43", "Cavium" },	     { "46", "Fujitsu" },
	{ "4e", "NVIDIA" }, { "50", "AMCC" },	  { "51", "Qualcomm" },	     { "56", "Marvell" },
	{ "69", "Intel" },  { "c0", "Ampere" },	  { NULL, "VendorUnknown" },
};

static const char *name_of(const struct maker *maker, const char *signature)
{
	while (maker->signature && !text_equal(maker->signature, signature))
		maker++;
	return maker->name;
}

static void list_x86(struct fact_set *set, struct x86_model model)
{
	AUTO_FREE char *maker = x86_spell(x86_leaf(0, 0), EBX, EDX, ECX);
	AUTO_FREE char *host = x86_spell(x86_leaf(0x40000000, 0), EBX, ECX, EDX);
	AUTO_FREE char *hypervisor = xstrdup(x86_is_guest() ? name_of(x86_makers, host) : "none");

	fact_set_put_value(set, "vendor_id", name_of(x86_makers, maker));
	values_put_number(set, "family", model.family);
	values_put_number(set, "id", model.number);
	fact_set_put_value(set, "hypervisor", text_lower(hypervisor));
}

/* Without the register, as on POWER, the maker is unknown and both numbers are zero. */
static void list_arm(struct fact_set *set)
{
	AUTO_FREE char *text = values_read(set, SYS_CPU, "cpu0/regs/identification/midr_el1");
	long long midr = strtoll(text_or(text, "0"), NULL, 16);
	AUTO_FREE char *implementer = xasprintf("%02llx", midr >> 24 & 0xff);

	fact_set_put_value(set, "vendor_id", name_of(arm_makers, implementer));
	values_put_number(set, "family", midr >> 16 & 0xff);
	values_put_number(set, "id", midr & 0xffff);
}

static void list(const struct inquiry *inquiry, struct fact_set *set)
{
	struct x86_model model = x86_model();

	if (model.family)
		list_x86(set, model);
	else
		list_arm(set);
}

const struct source cpu_model_source = { "cpu.model", list, .is_feature = true,
					 .names =
						 NAMES("vendor_id", "family", "id", "hypervisor") };
