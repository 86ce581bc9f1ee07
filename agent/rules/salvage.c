#include "rules/salvage.h"

#include "rules/parse.h"

#define WORD_CHARACTERS ALPHANUMERIC "-_./"
#define MAX_WORDS 100000

/* Reads the text as words and keys, for the part that no YAML parser gets through. */
struct scanner {
	struct broken_file *broken;
	struct strmap *skipped;
	bool takes_names;
	char *key; /* the last word that a colon followed */
};

static void take_value(struct scanner *scanner, const char *value)
{
	bool is_true = false;

	if (text_equal(scanner->key, "name") && scanner->takes_names)
		strv_add(&scanner->broken->names, value);
	else if (text_equal(scanner->key, "skippedRules") && scanner->skipped->count < MAX_RULES)
		strmap_set(scanner->skipped, value, NULL);
	else if (text_equal(scanner->key, "requiredRules"))
		scanner->broken->has_requirement = true;
	else if (text_equal(scanner->key, "required") && text_to_bool(value, &is_true))
		scanner->broken->has_requirement |= is_true;
}

/* Returns what follows the word. */
static const char *take_word(struct scanner *scanner, const char *start)
{
	const char *end = start + strspn(start, WORD_CHARACTERS);
	char *word = xstrndup(start, (size_t)(end - start));

	strv_take(&scanner->broken->words, word);
	if (end[strspn(end, "\"' ")] == ':')
		text_assign(&scanner->key, xstrdup(word));
	else
		take_value(scanner, word);
	return end;
}

static void scan(struct scanner *scanner, const struct buffer *text)
{
	const char *at = text->text, *end = at + text->length;

	while (at < end && scanner->broken->words.count < MAX_WORDS) {
		if (*at == '#')
			at += strcspn(at, "\n");
		else if (*at && strchr(ALPHANUMERIC, *at))
			at = take_word(scanner, at);
		else
			at++;
	}
	free(scanner->key);
}

static void take_name(struct broken_file *broken, const struct rule *rule)
{
	if (rule->format == FORMAT_NATIVE && rule->name)
		strv_add(&broken->names, rule->name);
	broken->has_requirement |= rule->required;
}

void salvage_text(struct broken_file *broken, const struct buffer *text, struct strmap *skipped)
{
	CLEANUP(ruleset_clear) struct ruleset rules = {};
	CLEANUP(problems_clear) struct problems unheard = { .file = broken->path };
	bool is_whole = rule_file_parse(text->text, text->length, &rules, &unheard);

	FOREACH(rule, rules.rules)
		take_name(broken, rule);
	strmap_merge(skipped, &rules.skipped);
	/* A module has a name too, so scanned names are taken only if there is nothing better. */
	scan(&(struct scanner){ broken, skipped, !is_whole || !rules.rules.count }, text);
	salvage_finish(broken);
}

void salvage_rule(struct broken_file *broken, const struct rule *rule)
{
	CLEANUP(claims_clear) struct claims claims = {};

	take_name(broken, rule);
	claims_add_rule(&claims, rule, 0);
	FOREACH(claim, claims)
		strv_take(&broken->words, xstrndup(claim->key, strcspn(claim->key, ":")));
}

void salvage_finish(struct broken_file *broken)
{
	VECTOR_SORT(broken->names, compare_items_by_name);
	VECTOR_SORT(broken->words, compare_items_by_name);
}
