/* The text of one rule file, in either format, to rules. */
#pragma once

#include "rules/reader.h"

/*
 * After an error the rules may be half filled in, and must not be run. The caller clears them.
 * False if the text could not be read to its end.
 */
bool rule_file_parse(const char *text, size_t length, struct ruleset *ruleset,
		     struct problems *problems);

/* The catalogue that is compiled in. */
void rule_file_parse_builtin(struct ruleset *ruleset, struct problems *problems);
