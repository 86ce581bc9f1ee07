/* What the firmware says the machine is. Serial numbers are for root alone, and left out. */
#include "probes/values.h"

static const char *const names[] = {
	"bios_date",	"bios_vendor",	  "bios_version",    "board_asset_tag",
	"board_name",	"board_vendor",	  "board_version",   "chassis_asset_tag",
	"chassis_type", "chassis_vendor", "chassis_version", "product_family",
	"product_name", "product_sku",	  "product_version", "sys_vendor",
	NULL,
};

static void list(const struct inquiry *inquiry, struct fact_set *set)
{
	for (const char *const *name = names; *name; name++) {
		AUTO_FREE char *value = values_read(set, "/sys/devices/virtual/dmi/id", *name);
		if (value)
			fact_set_put_value(set, *name, value);
	}
}

const struct source system_dmiid_source = { "system.dmiid", list, .is_feature = true,
					    .lack = LACK_FAILS, .names = names };
