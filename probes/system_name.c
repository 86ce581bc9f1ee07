/* The name of the Node. Until that is known, it is taken as the kubelet would take it. */
#include <sys/utsname.h>

#include "facts/names.h"
#include "probes/values.h"

static void list(const struct inquiry *inquiry, struct fact_set *set)
{
	const char *given = text_or(inquiry->node_name, text_or(getenv("NODE_NAME"), ""));
	struct utsname system;

	uname(&system);
	fact_set_put_value(set, "nodename", *given ? given : text_lower(system.nodename));
}

const struct source system_name_source = { SET_NODE_NAME, list, .is_feature = true,
					   .names = NAMES("nodename") };
