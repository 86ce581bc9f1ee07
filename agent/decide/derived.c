#include "decide/derived.h"

/* Each rule in a chain of needs quotes the next one's cause. */
#define MAX_QUOTED_CAUSE 400

void derived_start(struct facts *derived)
{
	facts_clear(derived);
	facts_describe(derived, SET_RULES, false,
		       (struct doubt){ "it is in no rule file that could be read" });
	facts_describe(derived, SET_MATCHED, true, (struct doubt){});
}

void derived_put_rule(struct facts *derived, const struct rule *rule, const struct verdict *verdict,
		      const char *cause)
{
	struct instance *instance = instance_new(rule->name);
	AUTO_FREE char *quoted = xstrndup(text_or(cause, ""), MAX_QUOTED_CAUSE);

	if (verdict->pending)
		doubt_set(&instance->doubt, NOT_READ_YET, true);
	else if (verdict->truth == TRUTH_UNKNOWN || rule->unsupported)
		doubt_set(&instance->doubt, quoted, false);
	else if (verdict->truth == TRUTH_YES)
		readings_set(&instance->readings[PLACE_PROPERTY], VALUE, "");
	else
		readings_set(&instance->readings[PLACE_FINDING], RULE_CAUSE, quoted);
	facts_put(derived, SET_RULES, instance);
}

void derived_restart_matched(struct facts *derived)
{
	facts_replace(derived, SET_MATCHED, &(struct fact_set){ .complete = true });
}

void derived_add_matched(struct facts *derived, const struct rule *rule,
			 const struct verdict *verdict)
{
	bool is_open = verdict->pending || verdict->truth == TRUTH_UNKNOWN;
	const struct strmap *vars = is_open ? &rule->vars : &verdict->vars;

	FOREACH(var, *vars) {
		struct instance *instance = instance_new(var->key);

		if (is_open)
			doubt_set(&instance->doubt, "the rule that sets it is unknown",
				  verdict->pending);
		else
			readings_set(&instance->readings[PLACE_PROPERTY], VALUE, var->value);
		facts_put(derived, SET_MATCHED, instance);
	}
}
