/* Rules as typed data, the same for both formats. A rule owns all that it holds. */
#pragma once

#include "facts/term.h"
#include "rules/nfd_features.h"
#include "rules/output.h"
#include "rules/template.h"

/* The kind decides only how a check is explained. What it asks is all in its terms. */
enum check_kind {
	CHECK_MODULE,
	CHECK_DEVICE,
	CHECK_PATH,
	CHECK_KERNEL,
	CHECK_NEEDS,
	CHECK_FEATURE,
};

struct check {
	enum check_kind kind;
	char *subject;		/* such as the module's name, or the subsystem */
	struct buffer expected; /* in words */
	struct terms terms;	/* all must hold */
	bool lends_version;	/* it is about a module that runs */
	struct feature feature; /* with CHECK_FEATURE */
};

struct checks {
	struct check *items;
	size_t count;
};

struct clause {
	struct checks all;
	VECTOR(struct checks) branches; /* if there are any, one of them must hold too */
};

/* Where the value of an output comes from. */
enum yield_kind {
	YIELD_TEXT,
	YIELD_COMPUTED,	 /* by an imported rule's template, or from an @ reference */
	YIELD_VERSION,	 /* of the first module that runs */
	YIELD_COUNT,	 /* of the devices that match the first device check */
	YIELD_ATTRIBUTE, /* of those devices */
};

/* One output of a rule that holds. */
struct yield {
	char *key;
	enum output_kind output;
	enum yield_kind kind;
	char *text; /* the value, the reference or the attribute's path */
};

enum rule_format {
	FORMAT_NATIVE,
	FORMAT_NFD,
};

struct rule {
	char *name;
	enum rule_format format;
	char *file;	 /* its path, or "built-in" */
	char *origin;	 /* file:line:column */
	uint64_t digest; /* of what it means, whatever its file and layout */
	bool builtin;
	bool required;
	bool dry_run;
	struct strv needs; /* names of rules; each is among the checks too */
	struct expressions selector;
	bool has_when;
	struct clause when;
	char *when_hash; /* changes when `when` is edited */
	struct clause checks;
	VECTOR(struct yield) yields;

	/* Imported rules only. */
	char *object;		    /* the NodeFeatureRule's name */
	struct strmap labels, vars; /* as they are written, which is how rule.matched shows them */
	struct template labels_template, vars_template;
	struct terms references; /* a named term for each, which is spelt as it is written */
	char *unsupported; /* why we cannot tell what it gives, so that its keys are left alone */
	char *mistake;	   /* why NFD could not run it either, so that it gives nothing */
};

bool rule_has_template(const struct rule *rule);
/* Why the rule cannot run, or NULL. */
const char *rule_obstacle(const struct rule *rule);
/* The first cause stands. */
void rule_mark_unsupported(struct rule *rule, const char *format, ...) PRINTF(2, 3);

size_t clause_size(const struct clause *clause);
/* Every check in turn, those of the branches last. `branch` counts from 1, and is 0 outside. */
const struct check *clause_check(const struct clause *clause, size_t index, unsigned *branch);

/* The new yield replaces any for the same output. */
struct yield *rule_add_yield(struct rule *rule, enum output_kind output, const char *key,
			     enum yield_kind kind, const char *text);
const struct yield *rule_find_yield(const struct rule *rule, enum output_kind output,
				    const char *key);

/* Adds, borrowed, every term that the rule's verdict depends on. */
void rule_list_terms(const struct rule *rule, struct term_list *terms);

void rule_clear(struct rule *rule);
