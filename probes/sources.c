#include "probes/source.h"

extern const struct source module_source, device_source, path_source, kernel_version_source,
	kernel_cmdline_source, kernel_config_source, os_release_source;

const struct source *const all_sources[] = {
	&module_source,		&device_source,	       &path_source,	   &kernel_version_source,
	&kernel_cmdline_source, &kernel_config_source, &os_release_source,
};

const size_t source_count = ARRAY_SIZE(all_sources);

int source_find(const char *set)
{
	for (size_t i = 0; i < source_count; i++) {
		const char *own = all_sources[i]->set;

		if (text_ends_with(own, "/") ? text_starts_with(set, own) : text_equal(set, own))
			return (int)i;
	}
	return -1;
}
