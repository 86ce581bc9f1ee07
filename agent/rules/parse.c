#include "rules/parse.h"

#include "rules/digest.h"
#include "rules/native.h"
#include "rules/nfd.h"

/* The bytes of builtin.yaml, which the Makefile turns into numbers. */
static const unsigned char builtin_yaml[] = {
#include "builtin.inc"
};

static size_t size_of(const struct tree_node *node)
{
	return node ? node->nodes : 0;
}

/* A document's labels and selector are copied into each of its rules, as an alias would be. */
static bool is_within_limits(struct problems *problems, const struct tree *tree)
{
	size_t copied = 0;

	FOREACH(document, tree->documents) {
		size_t shared = size_of(tree_get(*document, "labels")) +
				size_of(tree_get(*document, "nodeSelector"));
		size_t rules = tree_items(tree_get(*document, "rules")).count;

		if (shared > 2 && !tree_get(*document, "rules") && !tree_get(*document, "kind") &&
		    tree->documents.count > 1)
			problem_error(problems, *document,
				      "labels and nodeSelector apply to the rules of their own "
				      "document, and this one has none; remove the \"---\"");
		copied += shared * rules;
		if (copied > TREE_MAX_NODES) {
			problem_error(problems, *document,
				      "with the file's labels and nodeSelector copied into each "
				      "rule, it passes the limit of %d values",
				      TREE_MAX_NODES);
			return false;
		}
	}
	return true;
}

static void read_documents(struct problems *problems, const struct tree *tree,
			   struct ruleset *ruleset)
{
	const struct tree_node *foreign = NULL;
	bool imported = false;

	FOREACH(document, tree->documents) {
		if (!tree_get(*document, "kind"))
			native_read(problems, *document, ruleset);
		else if (nfd_read(problems, *document, ruleset))
			imported = true;
		else
			foreign = tree_get(*document, "kind");

		if (ruleset->rules.count > MAX_RULES) {
			problem_error(problems, *document, "more than %d rules, which is the limit",
				      MAX_RULES);
			return;
		}
	}

	/* Vendors ship their rules beside other objects; a file with nothing else is a mistake. */
	if (foreign && imported)
		problem_warning(problems, foreign,
				"objects of other kinds than NodeFeatureRule are ignored");
	else if (foreign)
		problem_error(problems, foreign,
			      "a %s is neither a rule file nor a NodeFeatureRule",
			      text_or(foreign->text, "document of this kind"));
}

bool rule_file_parse(const char *text, size_t length, struct ruleset *ruleset,
		     struct problems *problems)
{
	CLEANUP(tree_clear) struct tree tree = {};
	/* A tree that was cut short still has rule names, but its other faults would be false. */
	CLEANUP(problems_clear) struct problems unheard = { .file = problems->file };

	bool is_whole = tree_parse(&tree, text, length, problems);

	if (!is_whole)
		problems = &unheard;
	if (is_within_limits(problems, &tree))
		read_documents(problems, &tree, ruleset);
	FOREACH(rule, ruleset->rules)
		rule->digest = rule_digest(rule);
	return is_whole;
}

void rule_file_parse_builtin(struct ruleset *ruleset, struct problems *problems)
{
	rule_file_parse((const char *)builtin_yaml, sizeof(builtin_yaml), ruleset, problems);
	FOREACH(rule, ruleset->rules)
		rule->builtin = true;
}
