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

static void put_doubts(struct facts *derived, const struct strmap *outputs, struct doubt doubt)
{
	FOREACH(output, *outputs) {
		struct instance *instance = instance_new(output->key);

		doubt_set(&instance->doubt, doubt.cause, doubt.pending);
		facts_put(derived, SET_MATCHED, instance);
	}
}

void derived_add_matched(struct facts *derived, const struct rule *rule,
			 const struct verdict *verdict)
{
	const struct doubt doubt = { "a rule that may set it is unknown", verdict->pending };

	if (verdict->pending || verdict->truth == TRUTH_UNKNOWN) {
		put_doubts(derived, &rule->labels, doubt);
		put_doubts(derived, &rule->vars, doubt);
		if (rule_has_template(rule))
			facts_describe(derived, SET_MATCHED, false, doubt);
		return;
	}
	FOREACH(var, verdict->vars) {
		struct instance *instance = instance_new(var->key);

		readings_set(&instance->readings[PLACE_PROPERTY], VALUE, var->value);
		facts_put(derived, SET_MATCHED, instance);
	}
}
