/* The `kernel` of a rule: its version, command line and configuration. */
#include "rules/checks.h"
#include "rules/values.h"

#define CONFIG_PREFIX "CONFIG_"

static void read_words(struct problems *problems, const struct tree_node *node, struct check *check)
{
	struct tree_entries items = read_list(problems, node, "cmdline", MAX_ENTRIES);

	FOREACH(item, items) {
		CLEANUP(strv_clear) struct strv words = {};

		/* As it is typed in a boot loader's menu: "intel_iommu=on iommu=pt". */
		strv_split(&words, read_text(problems, item->value, "a word of cmdline"), " \t");
		FOREACH(word, words) {
			struct term *term = terms_add(&check->terms, SET_KERNEL_CMDLINE, NULL);
			struct expression *test =
				expressions_add(&term->tests, PLACE_PROPERTY, "a word", OP_GLOB);

			if (text_ends_with(*word, ",") && word != &words.items[words.count - 1])
				problem_error(problems, item->value,
					      "\"%s\" ends in a comma; write several as [a, b]",
					      *word);
			warn_of_typed_text(problems, item->value, *word);
			test->of_name = true;
			strv_add(&test->values, *word);
			check_expect(check, "booted with %s", *word);
		}
	}
}

/* Tools that rewrite YAML turn a bare y into true, and an n into false. */
static const char *spell_as_kconfig(const char *value)
{
	bool is_number = text_only(value, DIGITS);
	bool enabled;

	if (!is_number && text_to_bool(value, &enabled))
		return enabled ? "y" : "n";
	return text_equal(value, "M") ? "m" : value;
}

static void read_option(struct problems *problems, const struct tree_entry *entry,
			struct check *check)
{
	const char *name = entry->key->text;
	CLEANUP(strv_clear) struct strv values = {};

	if (text_starts_with(name, CONFIG_PREFIX))
		name += strlen(CONFIG_PREFIX);
	if (!text_only(name, ALPHANUMERIC "_"))
		problem_error(problems, entry->key,
			      "\"%s\" is not the name of a kernel option, such as INFINIBAND",
			      name);
	else if (strpbrk(name, LOWER_CASE) == name)
		problem_warning(problems, entry->key,
				"%s will never match: write a kernel option in capitals", name);
	read_values(problems, entry->value, name, &values);
	if (!values.count)
		problem_error(problems, entry->value, "%s has no value; write y, m or n", name);

	struct term *term = terms_add(&check->terms, SET_KERNEL_CONFIG, name);
	struct expression *test = expressions_add(&term->tests, PLACE_PROPERTY, VALUE, OP_SETTING);

	term->lack = LACK_IS_UNKNOWN;
	test->if_absent = "n";
	FOREACH(value, values) {
		warn_of_typed_text(problems, entry->value, *value);
		strv_add(&test->values, spell_as_kconfig(*value));
	}
	prepare_expression(problems, entry->value, test);
	check_expect_values(check, name, "=", &test->values);
}

/* The release is kept as a label's value, which has '_' for '+' and cannot end in one. */
static void spell_as_release(char *limit)
{
	size_t length = strlen(limit);

	if (length > 1 && limit[length - 1] == '+')
		limit[length - 1] = '\0';
	text_replace(limit, '+', '_');
}

static void read_release(struct problems *problems, const struct tree_node *node,
			 struct check *check)
{
	struct term *term = terms_add(&check->terms, SET_KERNEL_VERSION, "full");

	read_version(problems, node, check, term, VALUE);
	FOREACH(test, term->tests)
		FOREACH(bounds, test->comparisons)
			FOREACH(bound, *bounds)
				spell_as_release(bound->limit);
}

void read_kernel_check(struct problems *problems, const struct tree_node *node, struct check *check)
{
	check->subject = xstrdup("");
	if (!read_keys(problems, node, "kernel", KEYS("version", "cmdline", "config")))
		return;

	struct tree_entries options =
		read_map(problems, tree_get(node, "config"), "config", MAX_ENTRIES);

	if (tree_get(node, "version"))
		read_release(problems, tree_get(node, "version"), check);
	read_words(problems, tree_get(node, "cmdline"), check);
	FOREACH(option, options)
		read_option(problems, option, check);
	if (!check->terms.count)
		problem_error(problems, node,
			      "kernel checks nothing; give it version, cmdline or config");
}
