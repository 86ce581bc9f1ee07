#include "decide/holds.h"

#include "decide/bids.h"

#include "base/label.h"
#include "rules/listing.h"

bool holds_is_unreadable(const struct ruleset *ruleset, const char *path)
{
	FOREACH(broken, ruleset->broken)
		if (broken->damage != DAMAGE_SOME_RULES && source_has_file(broken->path, path))
			return true;
	return false;
}

static usec_t grace_end(const struct goal *goal, const struct broken_file *broken)
{
	return broken->damage == DAMAGE_NOT_LISTED ? NEVER : broken->since + goal->damper->grace;
}

bool holds_is_in_grace(const struct goal *goal, const struct broken_file *broken)
{
	return goal->settings.now < grace_end(goal, broken);
}

bool holds_is_required(const struct goal *goal, const struct broken_file *broken)
{
	enum requirement remembered = REQUIREMENT_NONE;

	FOREACH(file, goal->node->state.files)
		if (source_has_file(broken->path, file->path))
			remembered = MAX(remembered, file->requirement);

	switch (remembered) {
	case REQUIREMENT_HERE:
		/* Of a file that is partly in force, we know exactly which rules are missing. */
		return broken->damage != DAMAGE_SOME_RULES || broken->has_requirement;
	case REQUIREMENT_ELSEWHERE:
		return false;
	case REQUIREMENT_NONE:
		break;
	}
	return broken->has_requirement;
}

static bool has_word(const struct broken_file *broken, const char *word, size_t length)
{
	AUTO_FREE char *wanted = xstrndup(word, length);

	return VECTOR_FIND(broken->words, wanted);
}

/* A file spells a key out, or gives it with no domain, or names the rule that it is made from. */
static bool mentions(const struct broken_file *broken, const char *key)
{
	const char *end = key + strcspn(key, ":");
	const char *slash = strchr(key, '/');
	const char *name = slash ? slash + 1 : key;
	const char *suffix = strrchr(name, '.');

	if (has_word(broken, key, (size_t)(end - key)))
		return true;
	if (text_starts_with(key, NFD_DOMAIN "/"))
		return has_word(broken, name, (size_t)(end - name));
	if (!text_starts_with(key, LABEL_PREFIX))
		return false;
	return has_word(broken, name, strlen(name)) ||
	       (suffix && has_word(broken, name, (size_t)(suffix - name)));
}

static const char *winning_file(const struct goal *goal, const struct output_goal *output)
{
	return output->rule == NO_RULE ? NULL
				       : goal->damper->ruleset->rules.items[output->rule].file;
}

static bool is_in_force(const struct ruleset *ruleset, const char *path)
{
	return text_equal(path, BUILTIN_FILE) || VECTOR_FIND(ruleset->files, path);
}

/* For a key whose file the Node does not tell, because 0.1.0 wrote it or the file was renamed. */
static bool may_have_come_from(const struct goal *goal, const struct broken_file *broken,
			       enum output_kind kind, const struct output_goal *output)
{
	const char *file = winning_file(goal, output);
	const char *shown = node_value(goal->node, kind, output->key);
	bool is_users_own = file && !text_equal(file, BUILTIN_FILE) &&
			    text_starts_with(output->key, LABEL_PREFIX);

	if (is_users_own || (output->value && output_values_equal(kind, output->value, shown)))
		return false;

	switch (broken->damage) {
	case DAMAGE_NOT_LISTED:
	case DAMAGE_UNREADABLE:
		return true;
	case DAMAGE_INVALID:
		return !file || mentions(broken, output->key);
	case DAMAGE_SOME_RULES:
		break;
	}
	return mentions(broken, output->key);
}

/* Whether the Node shows a value that the winning rule never gives. */
static bool is_anothers_value(const struct goal *goal, enum output_kind kind,
			      const struct output_goal *output)
{
	const struct claim *claim =
		bids_find_claim(goal->damper->ruleset, kind, output->key, output->rule);
	const char *shown = node_value(goal->node, kind, output->key);

	return claim && claim->value && !output_values_equal(kind, claim->value, shown);
}

static bool came_from(const struct goal *goal, const struct broken_file *broken,
		      enum output_kind kind, const struct output_goal *output)
{
	const struct owned_output *owned =
		VECTOR_FIND(goal->node->state.outputs[kind], output->key);

	if (!owned || !owned->file)
		return may_have_come_from(goal, broken, kind, output);
	if (source_has_file(broken->path, owned->file))
		return broken->damage != DAMAGE_SOME_RULES || mentions(broken, output->key);
	/* The state can be one write behind the labels, since no label waits for it. */
	if (is_in_force(goal->damper->ruleset, owned->file) && output->rule != NO_RULE)
		return is_anothers_value(goal, kind, output) && mentions(broken, output->key);
	/* Its rule has left its file, and may have moved to this one. */
	return output->intent != INTENT_SET && mentions(broken, output->key);
}

static void hold(struct output_goal *output, const struct broken_file *broken)
{
	*output = (struct output_goal){ .key = output->key,
					.intent = INTENT_HOLD,
					.ground = GROUND_BROKEN_FILE,
					.rule = NO_RULE,
					.file = broken->path,
					.listed = output->listed };
}

/* The rules that are still to come may replace a built-in rule, or skip it. */
static bool must_wait_for(const struct goal *goal, const struct broken_file *broken,
			  const struct output_goal *output)
{
	return broken->damage == DAMAGE_NOT_LISTED && !output->listed &&
	       text_equal(winning_file(goal, output), BUILTIN_FILE);
}

static void weigh(const struct goal *goal, const struct broken_file *broken, enum output_kind kind,
		  struct output_goal *output)
{
	/* It has no deadline, since it is all that may be left of a skip. */
	bool is_mark = kind == OUTPUT_LABEL && text_ends_with(output->key, SUFFIX_MANAGED);

	if (output->intent == INTENT_RELEASE || output->ground == GROUND_TURNED_OFF)
		return;
	if (must_wait_for(goal, broken, output)) {
		hold(output, broken);
		return;
	}
	if (!output->listed || !node_value(goal->node, kind, output->key) ||
	    output->ground == GROUND_SKIP_MARK || !came_from(goal, broken, kind, output))
		return;

	if (is_mark || holds_is_in_grace(goal, broken)) {
		hold(output, broken);
	} else if (output->ground == GROUND_NO_RULE) {
		output->ground = GROUND_BROKEN_FILE;
		output->file = broken->path;
	}
}

void holds_apply(struct goal *goal)
{
	if (goal->settings.pruning)
		return;
	FOREACH(broken, goal->damper->ruleset->broken) {
		FOREACH_OUTPUT_KIND(kind)
			FOREACH(output, goal->outputs[kind])
				weigh(goal, broken, kind, output);
		if (holds_is_in_grace(goal, broken))
			goal->expires = MIN(goal->expires, grace_end(goal, broken));
	}
}
