#include "rules/catalogue.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/log.h"
#include "base/loop.h"
#include "rules/merge.h"
#include "rules/parse.h"
#include "rules/salvage.h"

/* A file on its way into the catalogue. */
struct arrival {
	char *path;
	bool is_secondary;
	const struct rule_text *offered; /* NULL if its source gave no answer */
	const char *source_error;	 /* and then why, unless the answer is still to come */
	const struct rule_file *before;	 /* or NULL */
	struct rule_file *file;
	struct contributor *contributor; /* NULL if it has no rules to give */
};

struct builder {
	const struct catalogue_input *input;
	const struct catalogue *previous;
	struct catalogue *catalogue;
	VECTOR(struct arrival) arrivals; /* sorted by path */
	struct strmap identities;
	struct merger merger;
};

/* Paths go on the Node, and must read back from there as they were written. */
static char *printable(const char *path)
{
	return text_escape(path, true);
}

static struct broken_file *add_broken(struct builder *builder, const char *path, enum damage damage,
				      const char *error, bool is_secondary)
{
	struct broken_file *broken =
		VECTOR_FIND_OR_ADD(builder->merger.candidates.pool.broken, path);

	broken->damage = damage;
	broken->is_secondary = is_secondary;
	text_assign(&broken->error, xstrdup(error));
	return broken;
}

static struct arrival *add_arrival(struct builder *builder, const char *path, bool is_secondary)
{
	struct arrival *arrival = VECTOR_FIND_OR_ADD(builder->arrivals, path);

	arrival->is_secondary = is_secondary;
	arrival->before = VECTOR_FIND(builder->previous->files, path);
	return arrival;
}

static void receive_texts(struct builder *builder, const struct rule_listing *listing)
{
	FOREACH(text, listing->texts) {
		AUTO_FREE char *path = printable(text->name);
		const char *identity = text_or(text->identity, text->name);

		if (strmap_has(&builder->identities, identity))
			continue;
		strmap_set(&builder->identities, identity, NULL);
		add_arrival(builder, path, listing->is_secondary)->offered = text;
	}
	FOREACH(warning, listing->warnings)
		strv_add(&builder->catalogue->warnings, *warning);
}

/* A directory that is being replaced is missing for a moment: its rules stay in force. */
static void receive_no_answer(struct builder *builder, const struct rule_listing *listing)
{
	AUTO_FREE char *source = printable(listing->name);
	bool had_files = false;

	FOREACH(file, builder->previous->files) {
		if (!source_has_file(source, file->path) ||
		    VECTOR_FIND(builder->arrivals, file->path))
			continue;
		add_arrival(builder, file->path, listing->is_secondary)->source_error =
			listing->error;
		had_files = true;
	}
	if (had_files || listing->is_optional)
		return;

	bool has_failed = listing->state == LISTING_FAILED;
	AUTO_FREE char *error =
		xasprintf("%s: %s", source, has_failed ? listing->error : "not listed yet");
	enum damage damage = has_failed ? DAMAGE_UNREADABLE : DAMAGE_NOT_LISTED;

	add_broken(builder, source, damage, error, listing->is_secondary)->is_whole_source = true;
	if (has_failed)
		strv_add(&builder->catalogue->errors, error);
}

static void add_error(struct builder *builder, struct rule_file *file, char *error)
{
	if (!file->error)
		file->error = xstrdup(error);
	strv_take(&builder->catalogue->errors, error);
}

static struct buffer copy_of(const struct buffer *text)
{
	struct buffer copy = {};

	buffer_add(&copy, text_or(text->text, ""), text->length);
	return copy;
}

static bool is_last_good(const struct arrival *arrival, const struct buffer *text)
{
	const struct rule_file *before = arrival->before;

	return before && before->has_good_text && same_bytes(&before->good_text, text) &&
	       same_bytes(&before->text, text);
}

/* So that one run shows every mistake in a file that will not load anyway. */
static void find_inner_clashes(struct ruleset *rules, struct problems *problems)
{
	CLEANUP(merger_clear)
	struct merger merger = { &(struct strmap){}, .candidates.errors = &problems->errors };

	merger_add(&merger, (struct contributor){ problems->file }, rules);
	merger_check_clashes(&merger);
}

/* False if the text has an error of its own. */
static bool try_text(struct builder *builder, struct arrival *arrival, const struct buffer *text)
{
	CLEANUP(ruleset_clear) struct ruleset rules = {};
	CLEANUP(problems_clear) struct problems problems = { .file = arrival->path };
	const struct contributor contributor = { arrival->path, arrival->is_secondary,
						 is_last_good(arrival, text) };

	rule_file_parse(text->text, text->length, &rules, &problems);
	if (builder->merger.rule_count + rules.rules.count > MAX_RULES)
		problem_error(&problems, NULL,
			      "with this file there are more than %d rules, which is the limit",
			      MAX_RULES);
	if (problems.errors.count)
		find_inner_clashes(&rules, &problems);
	FOREACH(warning, problems.warnings)
		strv_take(&builder->catalogue->warnings, TAKE(*warning));
	FOREACH(error, problems.errors)
		add_error(builder, arrival->file, TAKE(*error));
	if (problems.errors.count)
		return false;

	arrival->contributor = merger_add(&builder->merger, contributor, &rules);
	arrival->file->has_text = true;
	arrival->file->text = copy_of(text);
	return true;
}

static void give_up_on(struct builder *builder, const struct arrival *arrival, bool is_readable)
{
	const char *error = arrival->file->error;
	enum damage damage = is_readable ? DAMAGE_INVALID : DAMAGE_UNREADABLE;
	struct broken_file *broken =
		add_broken(builder, arrival->path, error ? damage : DAMAGE_NOT_LISTED,
			   text_or(error, "not listed yet"), arrival->is_secondary);

	if (is_readable)
		salvage_text(broken, &arrival->offered->text,
			     &builder->merger.candidates.pool.skipped);
}

static void admit(struct builder *builder, struct arrival *arrival)
{
	const struct rule_file *before = arrival->before;
	const char *read_error = arrival->offered ? arrival->offered->error : arrival->source_error;
	bool is_readable = arrival->offered && !read_error;

	if (read_error)
		add_error(builder, arrival->file, xasprintf("%s: %s", arrival->path, read_error));
	if (is_readable && try_text(builder, arrival, &arrival->offered->text))
		return;
	if (before && before->has_text && try_text(builder, arrival, &before->text))
		return;
	give_up_on(builder, arrival, is_readable);
}

/* The order matters only to the limit on rules, which a newcomer should be the one to pass. */
static int turn_of(const struct arrival *arrival)
{
	bool was_in_force = arrival->before && arrival->before->has_text;
	bool is_unchanged =
		was_in_force &&
		(!arrival->offered || same_bytes(&arrival->before->text, &arrival->offered->text));

	return 3 * arrival->is_secondary + !was_in_force + !is_unchanged;
}

#define LAST_TURN 5

static void admit_all(struct builder *builder)
{
	FOREACH(arrival, builder->arrivals)
		*VECTOR_PUSH(builder->catalogue->files) =
			(struct rule_file){ xstrdup(arrival->path), arrival->is_secondary };
	FOREACH(arrival, builder->arrivals)
		arrival->file = VECTOR_FIND(builder->catalogue->files, arrival->path);

	for (int turn = 0; turn <= LAST_TURN; turn++)
		FOREACH(arrival, builder->arrivals)
			if (turn_of(arrival) == turn)
				admit(builder, arrival);
}

/* Returns whether any file had a last good version to offer. */
static bool add_fallbacks(struct builder *builder)
{
	bool any = false;

	FOREACH(arrival, builder->arrivals) {
		const struct rule_file *before = arrival->before;

		if (!arrival->contributor || !arrival->contributor->error || !before ||
		    !before->has_good_text)
			continue;

		CLEANUP(ruleset_clear) struct ruleset rules = {};
		CLEANUP(problems_clear) struct problems problems = { .file = arrival->path };

		rule_file_parse(before->good_text.text, before->good_text.length, &rules,
				&problems);
		if (problems.errors.count)
			continue;
		merger_add_fallback(&builder->merger, arrival->contributor, &rules);
		any = true;
	}
	return any;
}

/* Clashes come first, because their fallbacks may be what another rule needs. */
static void check_all(struct builder *builder)
{
	merger_check_clashes(&builder->merger);
	if (add_fallbacks(builder))
		merger_check_clashes(&builder->merger);
	merger_check_references(&builder->merger);
	if (add_fallbacks(builder)) {
		merger_check_clashes(&builder->merger);
		merger_check_references(&builder->merger);
	}
}

static void keep_good_text(const struct arrival *arrival)
{
	struct rule_file *file = arrival->file;
	const char *clash = arrival->contributor ? arrival->contributor->error : NULL;

	if (clash && !file->error)
		file->error = xstrdup(clash);
	if (file->has_text && !clash)
		file->good_text = copy_of(&file->text);
	else if (file->has_text && arrival->before && arrival->before->has_good_text)
		file->good_text = copy_of(&arrival->before->good_text);
	file->has_good_text = file->good_text.text;
}

/* A file's grace runs from when it first broke, however often it is edited after that. */
static void date_broken_files(struct builder *builder)
{
	FOREACH(broken, builder->catalogue->ruleset.broken) {
		const struct broken_file *before =
			VECTOR_FIND(builder->previous->ruleset.broken, broken->path);
		bool was_broken = before && before->damage != DAMAGE_NOT_LISTED;

		broken->since = was_broken ? before->since : builder->input->now;
	}
}

/* A rule that runs only because its rival has not been listed yet gains no standing by that. */
static void list_incumbents(struct builder *builder)
{
	struct catalogue *catalogue = builder->catalogue;

	if (catalogue_is_waiting(catalogue)) {
		strmap_merge(&catalogue->incumbents, &builder->previous->incumbents);
		return;
	}
	FOREACH(rule, catalogue->ruleset.rules)
		if (rule->format == FORMAT_NATIVE)
			strmap_set(&catalogue->incumbents, rule->name, rule->file);
}

/* FNV-1a. */
static uint64_t hash_of(const char *bytes, size_t length)
{
	uint64_t hash = UINT64_C(0xcbf29ce484222325);

	for (size_t i = 0; i < length; i++)
		hash = (hash ^ (unsigned char)bytes[i]) * UINT64_C(0x100000001b3);
	return hash;
}

/* A sum, so that neither the files' names nor their order counts. */
static void hash_texts(struct builder *builder)
{
	struct ruleset *ruleset = &builder->catalogue->ruleset;
	uint64_t sum = builder->input->builtin ? hash_of(VERSION, strlen(VERSION)) : 0;

	FOREACH(file, builder->catalogue->files)
		if (file->has_text)
			sum += hash_of(file->text.text, file->text.length);
	snprintf(ruleset->hash, sizeof(ruleset->hash), "%016" PRIx64, sum);
}

static void builder_clear(struct builder *builder)
{
	merger_clear(&builder->merger);
	FOREACH(arrival, builder->arrivals)
		free(arrival->path);
	free(builder->arrivals.items);
	strmap_clear(&builder->identities);
}

struct catalogue *catalogue_build(const struct catalogue_input *input)
{
	static const struct catalogue nothing;
	struct catalogue *catalogue = xcalloc(sizeof(*catalogue));
	CLEANUP(builder_clear)
	struct builder builder = { input, input->previous ? input->previous : &nothing, catalogue };

	builder.merger.incumbents = &builder.previous->incumbents;
	builder.merger.candidates.errors = &catalogue->errors;
	if (input->builtin)
		merger_add_builtin(&builder.merger);
	for (size_t i = 0; i < input->listing_count; i++)
		if (input->listings[i].state == LISTING_COMPLETE)
			receive_texts(&builder, &input->listings[i]);
	for (size_t i = 0; i < input->listing_count; i++)
		if (input->listings[i].state != LISTING_COMPLETE)
			receive_no_answer(&builder, &input->listings[i]);

	admit_all(&builder);
	check_all(&builder);
	merger_finish(&builder.merger, &catalogue->ruleset, &catalogue->warnings);

	FOREACH(arrival, builder.arrivals)
		keep_good_text(arrival);
	date_broken_files(&builder);
	list_incumbents(&builder);
	hash_texts(&builder);
	return catalogue;
}

struct catalogue *catalogue_load(const struct rule_sources *sources,
				 const struct catalogue *previous)
{
	VECTOR(struct rule_listing) listings = {};

	FOREACH(path, sources->paths)
		*VECTOR_PUSH(listings) = disk_read(*path, sources->optional);

	struct catalogue *catalogue = catalogue_build(&(struct catalogue_input){
		sources->builtin, listings.items, listings.count, previous, clock_now() });

	FOREACH(listing, listings)
		rule_listing_clear(listing);
	free(listings.items);
	return catalogue;
}

bool catalogue_is_waiting(const struct catalogue *catalogue)
{
	FOREACH(broken, catalogue->ruleset.broken)
		if (broken->damage == DAMAGE_NOT_LISTED)
			return true;
	return false;
}

bool catalogue_is_complete(const struct catalogue *catalogue)
{
	FOREACH(broken, catalogue->ruleset.broken)
		if (!broken->is_secondary || broken->is_whole_source)
			return false;
	return !catalogue_is_waiting(catalogue);
}

void catalogue_log_problems(const struct catalogue *catalogue)
{
	FOREACH(warning, catalogue->warnings)
		log_warning("%s", *warning);
	FOREACH(error, catalogue->errors)
		log_error("%s", *error);
}

void catalogue_freep(struct catalogue **slot)
{
	struct catalogue *catalogue = TAKE(*slot);

	if (!catalogue)
		return;
	FOREACH(file, catalogue->files) {
		free(file->path);
		free(file->error);
		buffer_clear(&file->text);
		buffer_clear(&file->good_text);
	}
	free(catalogue->files.items);
	ruleset_clear(&catalogue->ruleset);
	strmap_clear(&catalogue->incumbents);
	strv_clear(&catalogue->errors);
	strv_clear(&catalogue->warnings);
	free(catalogue);
}
