#include "daemon/reload.h"

#include <sys/param.h>

#include "base/log.h"

/* An editor or a deployment may take a file away just before it puts the new one there. */
#define CONFIRM_AFTER (2 * SEC)
#define LONGEST_DOUBT (10 * SEC)

static struct catalogue *build(const struct reloader *reloader)
{
	return catalogue_build(&(struct catalogue_input){
		.builtin = reloader->sources->builtin,
		.listings = reloader->listings.items,
		.listing_count = reloader->listings.count,
		.previous = reloader->catalogue ? reloader->catalogue : reloader->restored,
		.now = clock_now(),
	});
}

static bool has_lost_rules(const struct catalogue *catalogue)
{
	FOREACH(broken, catalogue->ruleset.broken)
		if (broken->damage != DAMAGE_NOT_LISTED)
			return true;
	return false;
}

static void log_outcome(const struct catalogue *catalogue)
{
	size_t count = catalogue->ruleset.rules.count;
	const char *plural = count == 1 ? "" : "s";

	catalogue_log_problems(catalogue);
	if (has_lost_rules(catalogue))
		log_warning("loaded %zu rule%s; the labels of those that cannot be loaded stay "
			    "until --grace has passed",
			    count, plural);
	else if (catalogue->errors.count)
		log_warning("loaded %zu rule%s; each broken file keeps its last good rules", count,
			    plural);
	else
		log_info("loaded %zu rule%s", count, plural);
}

static void adopt(struct reloader *reloader, struct catalogue *catalogue)
{
	struct catalogue *old = reloader->catalogue;

	reloader->catalogue = catalogue;
	catalogue_freep(&reloader->restored);
	log_outcome(catalogue);
	last_good_save(&reloader->last_good, catalogue);
	reloader->on_rules(reloader->data);
	/* Until that call, the old rules were still in use. */
	catalogue_freep(&old);
}

/* The listing of this name, which is added as a pending one if there is none. */
static struct rule_listing *slot_for(struct reloader *reloader, const char *name)
{
	FOREACH(listing, reloader->listings)
		if (text_equal(listing->name, name))
			return listing;

	struct rule_listing *added = VECTOR_PUSH(reloader->listings);

	added->name = xstrdup(name);
	return added;
}

static void swap(struct rule_listing *a, struct rule_listing *b)
{
	struct rule_listing held = *a;

	*a = *b;
	*b = held;
}

static bool has_every_path_answered(struct reloader *reloader)
{
	FOREACH(path, reloader->sources->paths)
		if (slot_for(reloader, *path)->state == LISTING_PENDING)
			return false;
	return true;
}

/* The keys and the files that would go, as one text; or NULL if none would. */
static char *list_losses(const struct catalogue *before, const struct catalogue *after)
{
	CLEANUP(strv_clear) struct strv losses = {};

	/* A file that is gone may have replaced a built-in rule, or held a skip. */
	FOREACH(file, before->files) {
		const struct rule_file *now = VECTOR_FIND(after->files, file->path);

		if (!now || (file->text.length && !now->text.length))
			strv_add(&losses, file->path);
	}
	ruleset_dropped_keys(&after->ruleset, &before->ruleset, &losses);
	return losses.count ? strv_join(&losses, "\n") : NULL;
}

/* When to believe the change. Only the losses have to stand still, not the files that stay. */
static usec_t confirmed_at(struct followed_path *path, const struct catalogue *changed)
{
	AUTO_FREE char *losses = list_losses(path->reloader->catalogue, changed);

	if (!losses)
		return 0;
	if (!path->doubted_losses)
		path->first_doubt = clock_now();
	if (!text_equal(losses, path->doubted_losses))
		path->last_doubt = clock_now();
	text_assign(&path->doubted_losses, TAKE(losses));
	return MIN(path->last_doubt + CONFIRM_AFTER, path->first_doubt + LONGEST_DOUBT);
}

static void on_listing(void *data, struct rule_listing *listing, bool is_forced)
{
	struct followed_path *path = data;
	struct reloader *reloader = path->reloader;
	struct rule_listing *slot = slot_for(reloader, path->source.path);
	CLEANUP(rule_listing_clear) struct rule_listing other = *listing;

	if (!is_forced && rule_listing_equal(slot, &other)) {
		free(TAKE(path->doubted_losses));
		return;
	}
	swap(slot, &other);
	if (!has_every_path_answered(reloader))
		return;

	CLEANUP(catalogue_freep) struct catalogue *changed = build(reloader);
	usec_t due = is_forced || !reloader->catalogue ? 0 : confirmed_at(path, changed);

	if (due > clock_now()) {
		swap(slot, &other);
		rule_path_read_at(&path->source, due);
		return;
	}
	free(TAKE(path->doubted_losses));
	adopt(reloader, TAKE(changed));
}

void reloader_start(struct reloader *reloader, struct event_base *loop)
{
	const struct rule_sources *sources = reloader->sources;

	reloader->restored = last_good_open(&reloader->last_good, reloader->workers);
	reloader->paths = xcalloc(sources->paths.count * sizeof(*reloader->paths));
	for (size_t i = 0; i < sources->paths.count; i++) {
		struct followed_path *path = &reloader->paths[i];
		const char *name = sources->paths.items[i];
		struct rule_listing *slot = slot_for(reloader, name);

		/* A helper has none of our descriptors, and a pipe can be read only once. */
		if (disk_is_descriptor(name)) {
			rule_listing_clear(slot);
			*slot = disk_read(name, false);
			continue;
		}
		path->reloader = reloader;
		path->source = (struct rule_path){ name, sources->optional, reloader->workers,
						   on_listing, path };
		rule_path_start(&path->source, loop);
	}
	if (has_every_path_answered(reloader))
		adopt(reloader, build(reloader));
}

void reloader_reload(struct reloader *reloader)
{
	for (size_t i = 0; i < reloader->sources->paths.count; i++)
		if (reloader->paths[i].reloader)
			rule_path_force(&reloader->paths[i].source);
}

void reloader_set_listing(struct reloader *reloader, struct rule_listing *listing)
{
	struct rule_listing *slot = slot_for(reloader, listing->name);
	bool has_changed = !rule_listing_equal(slot, listing);

	swap(slot, listing);
	rule_listing_clear(listing);
	if (has_changed && reloader->catalogue)
		adopt(reloader, build(reloader));
}

void reloader_recall(struct reloader *reloader, const struct state *state)
{
	struct catalogue *catalogue = reloader->catalogue;
	CLEANUP(strmap_clear) struct strmap remembered = {};
	bool is_news = false;

	if (!catalogue->ruleset.broken.count)
		return;
	state_list_rule_files(state, &remembered);
	FOREACH(rule, remembered) {
		if (strmap_has(&catalogue->incumbents, rule->key))
			continue;
		strmap_set(&catalogue->incumbents, rule->key, rule->value);
		FOREACH(broken, catalogue->ruleset.broken)
			is_news |= VECTOR_FIND(broken->names, rule->key) != NULL;
	}
	if (!is_news)
		return;
	reloader->is_recalling = true;
	adopt(reloader, build(reloader));
	reloader->is_recalling = false;
}

void reloader_clear(struct reloader *reloader)
{
	for (size_t i = 0; reloader->paths && i < reloader->sources->paths.count; i++) {
		if (reloader->paths[i].reloader)
			rule_path_clear(&reloader->paths[i].source);
		free(reloader->paths[i].doubted_losses);
	}
	free(reloader->paths);
	FOREACH(listing, reloader->listings)
		rule_listing_clear(listing);
	free(reloader->listings.items);
	last_good_clear(&reloader->last_good);
	catalogue_freep(&reloader->restored);
	catalogue_freep(&reloader->catalogue);
}
