/* What the grammar takes for JSON, json-c and the tree reader must take too. */
#include "base/json.h"
#include "base/json_syntax.h"
#include "base/tree.h"
#include "tests/fuzz/fuzz.h"

/* Valid JSON can still have what no rule file may. */
static bool is_about_content(const char *error)
{
	return strstr(error, "duplicate key") || strstr(error, "NUL") || strstr(error, "limit") ||
	       strstr(error, "problems; the rest");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *text = (const char *)data;
	struct json_scanner scanner = { text, text + size };
	CLEANUP(json_putp) json_object *object = json_parse_object(text, size);
	CLEANUP(problems_clear) struct problems problems = { .file = "input" };
	CLEANUP(tree_clear) struct tree tree = {};

	tree_parse(&tree, text, size, &problems);
	if (!json_is_valid(text, size))
		return 0;
	REQUIRE((json_scan(&scanner).kind == JSON_OBJECT_START) == (object != NULL));
	if (text_is_utf8(text, size))
		FOREACH(error, problems.errors)
			REQUIRE(is_about_content(*error));
	return 0;
}
