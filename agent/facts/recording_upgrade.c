/*
 * The first release recorded only what its own built-in rules asked about. Later ones ask more, and
 * what is filled in here lets them give such a recording the verdict that it has always had.
 */
#include "facts/names.h"
#include "facts/recording.h"

#define VERBS_DEVICES "/dev/infiniband/uverbs*"
#define VFIO_DEVICES "/dev/vfio/devices/vfio*"
#define QAT_STATE "qat/state"

void recording_infer_loadable(struct instance *module)
{
	struct readings *findings = &module->readings[PLACE_FINDING];
	const char *file = instance_get(module, PLACE_FINDING, MODULE_FILE);

	if (VECTOR_FIND(*findings, MODULE_LOADABLE))
		return;
	if (instance_property(module, MODULE_STATE) || text_equal(file, MODULE_FILE_INSTALLED))
		readings_set(findings, MODULE_LOADABLE, "true");
	else if (file)
		readings_set(findings, MODULE_LOADABLE, "false");
}

static void assume_path(struct facts *facts, const char *pattern, const char *match)
{
	struct fact_set *paths = VECTOR_FIND_OR_ADD(facts->sets, SET_PATHS);

	if (!paths->complete && !fact_set_find(paths, pattern))
		fact_set_put_value(paths, pattern, match);
}

static void assume_no_qat_state(const struct fact_set *functions)
{
	FOREACH(function, functions->instances) {
		struct readings *attributes = &(*function)->readings[PLACE_ATTRIBUTE];
		const char *class = text_or(instance_property(*function, DEVICE_CLASS), "");

		if (text_starts_with(class, "0b40") && !VECTOR_FIND(*attributes, QAT_STATE))
			readings_set(attributes, QAT_STATE, NULL);
	}
}

void recording_upgrade(struct facts *facts)
{
	assume_path(facts, VERBS_DEVICES, "(assumed)");
	assume_path(facts, VFIO_DEVICES, NULL);
	if (facts_set(facts, SET_DEVICES "pci"))
		assume_no_qat_state(facts_set(facts, SET_DEVICES "pci"));
}
