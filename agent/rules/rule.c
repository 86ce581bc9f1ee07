#include "rules/rule.h"

static void expectations_clear(struct expectations *expectations)
{
	FOREACH(expectation, *expectations) {
		free(expectation->name);
		strv_clear(&expectation->values);
	}
	free(expectations->items);
}

static void device_check_clear(struct device_check *check)
{
	struct strv *lists[] = { &check->vendors,  &check->devices, &check->classes, &check->names,
				 &check->devtypes, &check->sriov,   &check->drivers };

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		strv_clear(lists[i]);
	free(check->subsystem);
	expectations_clear(&check->attributes);
}

static void check_clear(struct check *check)
{
	switch (check->kind) {
	case CHECK_MODULE:
		FOREACH(bound, check->module.bounds)
			free(bound->version);
		free(check->module.bounds.items);
		free(check->module.name);
		free(check->module.version);
		expectations_clear(&check->module.parameters);
		break;
	case CHECK_DEVICE:
		device_check_clear(&check->device);
		break;
	case CHECK_PATH:
		free(check->path);
		break;
	case CHECK_FEATURE:
		expressions_clear(&check->feature.expressions);
		expressions_clear(&check->feature.name);
		device_check_clear(&check->feature.scan);
		break;
	}
}

void rule_clear(struct rule *rule)
{
	FOREACH(check, rule->checks)
		check_clear(check);
	free(rule->checks.items);
	free(rule->name);
	free(rule->file);
	free(rule->origin);
	free(rule->object);
	free(rule->unsupported);
	strv_clear(&rule->needs);
	expressions_clear(&rule->selector);
	strmap_clear(&rule->labels);
	strmap_clear(&rule->outputs);
	*rule = (struct rule){};
}
