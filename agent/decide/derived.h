/* The facts that rules give each other: whether a needed rule holds, and NFD's rule.matched. */
#pragma once

#include "decide/verdict.h"

/* Starts with no needed rule known. */
void derived_start(struct facts *derived);

/* The cause may be NULL. */
void derived_put_rule(struct facts *derived, const struct rule *rule, const struct verdict *verdict,
		      const char *cause);

/* rule.matched is emptied before the first imported rule, and then grows with each in turn. */
void derived_restart_matched(struct facts *derived);
void derived_add_matched(struct facts *derived, const struct rule *rule,
			 const struct verdict *verdict);
