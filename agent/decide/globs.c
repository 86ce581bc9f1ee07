#include "decide/globs.h"

#include <fnmatch.h>

/* One directory that the globs have led to. */
struct position {
	const struct readings *readings;
	bool in_every;
	const char *directory; /* with its final slash; "" at the start */
	size_t depth;	       /* its number of slashes */
};

void glob_tests_clear(struct glob_tests *tests)
{
	free(tests->items);
	*tests = (struct glob_tests){};
}

bool glob_covers(const char *glob, const struct reading *reading)
{
	return !is_glob(reading->name) && fnmatch(glob, reading->name, FNM_PATHNAME) == 0;
}

static bool is_covered_here(const struct glob_test *test, const struct reading *reading,
			    const struct position *here)
{
	return text_starts_with(reading->name, here->directory) &&
	       glob_covers(test->expression->key, reading);
}

/* The length of the first `depth` directories of the name. */
static size_t length_at_depth(const char *name, size_t depth)
{
	const char *end = name;

	for (; depth && strchr(end, '/'); depth--)
		end = strchr(end, '/') + 1;
	return (size_t)(end - name);
}

/* The depth just inside the next directory that has a glob in its name, or 0 if none has. */
static size_t next_glob_depth(const char *key, size_t depth)
{
	for (const char *part = key + length_at_depth(key, depth); strchr(part, '/');
	     part = strchr(part, '/') + 1) {
		depth++;
		if (strcspn(part, "*?[") < strcspn(part, "/"))
			return depth;
	}
	return 0;
}

static enum truth holds_for_a_file(const struct glob_test *test, const struct position *here)
{
	enum truth truth = test->is_complete ? TRUTH_NO : TRUTH_UNKNOWN;

	FOREACH(reading, *here->readings)
		if (is_covered_here(test, reading, here))
			truth = truth_or(truth, expression_holds_for(test->expression, reading));
	return truth;
}

static enum truth hold_at(const struct glob_tests *tests, const struct position *here);

static enum truth hold_below(const struct glob_tests *group, const struct position *here,
			     size_t depth)
{
	CLEANUP(strmap_clear) struct strmap directories = {};
	enum truth unlisted = TRUTH_NO; /* whether there is a directory that we did not see */
	enum truth any = TRUTH_NO, every = TRUTH_YES;

	FOREACH(test, *group) {
		if (!test->is_complete)
			unlisted = TRUTH_UNKNOWN;
		FOREACH(reading, *here->readings) {
			if (!is_covered_here(test, reading, here))
				continue;

			AUTO_FREE char *directory =
				xstrndup(reading->name, length_at_depth(reading->name, depth));

			strmap_set(&directories, directory, NULL);
		}
	}
	if (!directories.count)
		return unlisted;
	FOREACH(directory, directories) {
		struct position there = { here->readings, here->in_every, directory->key, depth };
		enum truth truth = hold_at(group, &there);

		any = truth_or(any, truth);
		every = truth_and(every, truth);
	}
	return here->in_every ? truth_and(every, truth_not(unlisted)) : truth_or(any, unlisted);
}

static bool share_directory(const struct glob_test *a, const struct glob_test *b, size_t depth)
{
	const char *key = a->expression->key;

	return strncmp(key, b->expression->key, length_at_depth(key, depth)) == 0;
}

static enum truth hold_at(const struct glob_tests *tests, const struct position *here)
{
	enum truth all = TRUTH_YES;

	FOREACH(test, *tests) {
		CLEANUP(glob_tests_clear) struct glob_tests group = {};
		size_t depth = next_glob_depth(test->expression->key, here->depth);

		if (!depth) {
			all = truth_and(all, holds_for_a_file(test, here));
			continue;
		}
		FOREACH(other, *tests)
			if (share_directory(test, other, depth))
				*VECTOR_PUSH(group) = *other;

		bool leads_group = group.count && group.items[0].expression == test->expression;

		if (leads_group)
			all = truth_and(all, hold_below(&group, here, depth));
	}
	return all;
}

enum truth globs_hold(const struct glob_tests *tests, const struct readings *readings,
		      bool in_every)
{
	return hold_at(tests, &(struct position){ readings, in_every, "" });
}
