/* A module check in words. */
#include "decide/wording.h"

static const char *finding(const struct instance *module, const char *name)
{
	return instance_get(module, PLACE_FINDING, name);
}

static void blame_absence(struct buffer *cause, const struct instance *module)
{
	const char *file = finding(module, MODULE_FILE);
	AUTO_FREE char *kernels =
		strv_join(instance_values(module, PLACE_FINDING, MODULE_OTHER_KERNELS), " and ");

	if (text_equal(file, MODULE_FILE_INSTALLED))
		buffer_printf(cause, " is installed but not loaded");
	else if (text_equal(file, MODULE_FILE_BLACKLISTED))
		buffer_printf(cause, " is blacklisted and not loaded");
	else if (*kernels)
		buffer_printf(cause,
			      " is not loaded, and is installed only for another kernel release, "
			      "%s; build or install it for the running one",
			      kernels);
	else if (file)
		buffer_printf(cause, " is not loaded, and not installed for this kernel");
	else
		buffer_printf(cause, " is not loaded");
}

static void blame_state(struct buffer *cause, const struct instance *module, bool must_run)
{
	const char *state = instance_property(module, MODULE_STATE);

	if (!state)
		blame_absence(cause, module);
	else if (must_run)
		buffer_printf(cause, " is being loaded or unloaded");
	else if (text_equal(state, MODULE_COMING))
		buffer_printf(cause, " is being loaded, and must not be");
	else
		buffer_printf(cause, " is %s, and must not be",
			      text_equal(state, MODULE_LIVE) ? "loaded" : "built in");
}

static void blame_version(struct buffer *cause, const struct instance *module,
			  const struct expression *test)
{
	const char *version = instance_property(module, MODULE_VERSION);

	if (version)
		buffer_printf(cause, " reports the running version %s", version);
	else
		buffer_printf(cause, " reports no version");
	buffer_printf(cause, "; expected %s", test->values.items[0]);
}

static void blame_disk(struct buffer *cause, const struct instance *module)
{
	const char *running = instance_property(module, MODULE_VERSION);
	const char *on_disk = finding(module, MODULE_DISK_VERSION);

	if (running && on_disk && !text_equal(running, on_disk))
		buffer_printf(cause, " runs as version %s, but %s is on disk; reload it or reboot",
			      running, on_disk);
	else
		buffer_printf(cause, " is another build than the one on disk; reload it or reboot");
}

static void blame_finding(struct buffer *cause, const struct instance *module,
			  const struct expression *test)
{
	bool wanted = test->operation == OP_IS_TRUE;

	if (text_equal(test->key, MODULE_OUT_OF_TREE)) {
		buffer_printf(cause, wanted ? " is the kernel's own, not one built out of tree"
					    : " was built out of tree, and must not be");
	} else if (!wanted) {
		buffer_printf(cause, " has %s=true, and must not", test->key);
	} else if (text_equal(test->key, MODULE_MATCHES_DISK)) {
		blame_disk(cause, module);
	} else if (text_equal(finding(module, MODULE_FILE), MODULE_FILE_INSTALLED)) {
		buffer_printf(cause, " is installed, but this kernel loads no more modules");
	} else {
		blame_absence(cause, module);
	}
}

static void blame(struct buffer *cause, const struct specimen *specimen, const struct check *check,
		  enum truth truth)
{
	const struct instance *module = specimen->instance;
	const struct expression *test = first_test_with(specimen, truth);

	buffer_printf(cause, "module %s", check->subject);
	if (module->doubt.cause)
		buffer_printf(cause, " could not be read: %s", module->doubt.cause);
	else if (!test || test->place == PLACE_ATTRIBUTE)
		blame_attribute(cause, specimen, test);
	else if (truth == TRUTH_UNKNOWN)
		buffer_printf(cause, " has %s unknown (%s)", test->key,
			      doubt_about(specimen, test));
	else if (test->place == PLACE_FINDING)
		blame_finding(cause, module, test);
	else if (test->operation == OP_VERSION)
		blame_version(cause, module, test);
	else
		blame_state(cause, module, check->lends_version);
}

void explain_module(struct explanation *out, const struct check *check, const struct scope *scope)
{
	const struct term *term = check->terms.items;
	struct instance absent;
	const struct instance *module = scope_named(scope, term, &absent);
	const struct specimen specimen = { scope, term, module };
	const char *state = instance_property(module, MODULE_STATE);
	const char *version = instance_property(module, MODULE_VERSION);
	bool runs = text_equal(state, MODULE_LIVE) || text_equal(state, MODULE_BUILTIN);

	buffer_printf(&out->found, "%s",
		      text_or(state, module->doubt.cause ? "unknown" : MODULE_ABSENT));
	if (version)
		buffer_printf(&out->found, ", version %s", version);
	FOREACH(test, term->tests) {
		if (test->place == PLACE_ATTRIBUTE && runs)
			describe_attribute(&out->found, &specimen, test);
		else if (test->place == PLACE_FINDING && finding(module, test->key))
			buffer_printf(&out->found, ", %s=%s", test->key,
				      finding(module, test->key));
	}
	if (out->truth != TRUTH_YES)
		blame(&out->cause, &specimen, check, out->truth);
}
