/* The text of one rule file, in either format, to rules. */
#pragma once

#include "rules/reader.h"

/* After an error the rules may be half filled in: use only their names. The caller clears them. */
void rule_file_parse(const char *text, size_t length, struct ruleset *ruleset,
		     struct problems *problems);

/* The catalogue that is compiled in. */
void rule_file_parse_builtin(struct ruleset *ruleset, struct problems *problems);
