#include "rules/catalogue.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include "base/log.h"
#include "rules/merge.h"
#include "rules/parse.h"

const char *const rule_file_patterns[] = { "*.yaml", "*.yml", "*.json", NULL };

/* Passed over in silence: editors' and package managers' leftovers, a ConfigMap's ..data. */
static const char *const leftovers[] = {
	".*",	     "*~",	  "#*",	     "*.bak",	   "*.old",    "*.orig",  "*.rej",
	"*.sw?",     "*.tmp",	  "*.save",  "*.disabled", "*.dpkg-*", "*.ucf-*", "*.rpmnew",
	"*.rpmsave", "*.rpmorig", "README*", "*.md",	   NULL,
};

struct loader {
	struct catalogue *catalogue;
	const struct catalogue *previous;
	struct merger merger;
	struct strmap seen;	/* real paths */
	struct strmap withheld; /* built-in rules that a broken file means to replace */
};

static bool name_matches(const char *name, const char *const *patterns)
{
	for (; *patterns; patterns++)
		if (fnmatch(*patterns, name, FNM_CASEFOLD) == 0)
			return true;
	return false;
}

static bool same_text(const struct buffer *a, const struct buffer *b)
{
	return a->length == b->length && (!a->length || memcmp(a->text, b->text, a->length) == 0);
}

static struct rule_file *add_file(struct loader *loader, const char *path, size_t source)
{
	struct rule_file *file = VECTOR_PUSH(loader->catalogue->files);

	*file = (struct rule_file){ .path = xstrdup(path), .source = source };
	return file;
}

static void read_file(struct loader *loader, const char *path, size_t source)
{
	AUTO_FREE char *real = realpath(path, NULL);

	if (strmap_has(&loader->seen, text_or(real, path)))
		return;
	strmap_set(&loader->seen, text_or(real, path), NULL);

	struct rule_file *file = add_file(loader, path, source);

	file->error = file_read(path, MAX_FILE_SIZE, &file->text);
}

static int read_directory(struct loader *loader, const char *directory, size_t source)
{
	CLEANUP(strv_clear) struct strv names = {};
	int err = directory_list(AT_FDCWD, directory, &names);

	if (names.count > MAX_FILES)
		return -E2BIG;
	FOREACH(name, names) {
		AUTO_FREE char *path = path_join(directory, *name);
		struct stat status;

		if (name_matches(*name, leftovers))
			continue;
		if (name_matches(*name, rule_file_patterns) &&
		    (stat(path, &status) < 0 || S_ISREG(status.st_mode)))
			read_file(loader, path, source);
		else
			strv_take(&loader->catalogue->warnings,
				  xasprintf("%s: ignored: only files that end in .yaml, .yml or "
					    ".json are read",
					    path));
	}
	return err;
}

static char *describe_error(const char *path, int err)
{
	if (err == -EFBIG)
		return xasprintf("%s: larger than the limit of %zu MiB", path, MAX_FILE_SIZE / MIB);
	if (err == -E2BIG)
		return xasprintf("%s: more entries than the limit of %d", path, MAX_FILES);
	return xasprintf("%s: %s", path, strerror(-err));
}

static void read_source(struct loader *loader, const struct rule_sources *sources, size_t source)
{
	const char *path = sources->paths.items[source];
	struct stat status;
	bool had_files = false;
	int err = stat(path, &status) < 0 ? -errno : 0;

	if (!err && S_ISDIR(status.st_mode))
		err = read_directory(loader, path, source);
	else if (!err)
		read_file(loader, path, source);
	if (!err)
		return;

	/* A directory that is being replaced is missing for a moment: its rules stay in force. */
	for (size_t i = 0; loader->previous && i < loader->previous->files.count; i++) {
		const struct rule_file *old = &loader->previous->files.items[i];

		if (old->source == source) {
			add_file(loader, old->path, source)->error = err;
			had_files = true;
		}
	}
	if (had_files || (sources->optional && err == -ENOENT))
		return;
	strv_take(&loader->catalogue->errors, describe_error(path, err));
	loader->catalogue->ruleset.incomplete = true;
}

static const struct rule_file *last_good(const struct loader *loader, const struct rule_file *file)
{
	const struct rule_file *old =
		loader->previous ? VECTOR_FIND(loader->previous->files, file->path) : NULL;

	return old && old->accepted ? old : NULL;
}

static void move_all(struct strv *to, struct strv *from)
{
	FOREACH(line, *from)
		strv_take(to, TAKE(*line));
}

/* Running the built-in rule in place of its broken replacement could change a label. */
static void withhold_builtins(struct loader *loader, const struct ruleset *broken)
{
	FOREACH(rule, broken->rules)
		if (!rule->object &&
		    !(loader->previous && ruleset_find(&loader->previous->ruleset, rule->name)))
			strmap_set(&loader->withheld, rule->name, NULL);
}

static void try_file(struct loader *loader, struct rule_file *file)
{
	CLEANUP(ruleset_clear) struct ruleset rules = {};
	CLEANUP(problems_clear) struct problems problems = { .file = file->path };

	if (file->error) {
		strv_take(&loader->catalogue->errors, describe_error(file->path, file->error));
		return;
	}
	rule_file_parse(file->text.text, file->text.length, &rules, &problems);
	file->accepted = merger_add(&loader->merger, &rules, &problems);
	withhold_builtins(loader, &rules);
	move_all(&loader->catalogue->errors, &problems.errors);
	move_all(&loader->catalogue->warnings, &problems.warnings);
}

static void fall_back(struct loader *loader, struct rule_file *file)
{
	const struct rule_file *old = last_good(loader, file);

	buffer_clear(&file->text);
	if (old) {
		buffer_add(&file->text, old->text.text, old->text.length);
		file->error = 0;
		try_file(loader, file);
	}
	loader->catalogue->ruleset.incomplete |= !file->accepted;
}

static bool is_unchanged(const struct loader *loader, const struct rule_file *file)
{
	const struct rule_file *old = last_good(loader, file);

	return old && !file->error && same_text(&old->text, &file->text);
}

struct catalogue *catalogue_load(const struct rule_sources *sources,
				 const struct catalogue *previous)
{
	struct catalogue *catalogue = xcalloc(sizeof(*catalogue));
	struct loader loader = { catalogue, previous };
	CLEANUP(problems_clear) struct problems problems = { .file = "built-in" };

	if (sources->builtin)
		merger_add_builtin(&loader.merger, &problems);
	move_all(&catalogue->errors, &problems.errors);
	for (size_t i = 0; i < sources->paths.count; i++)
		read_source(&loader, sources, i);
	VECTOR_SORT(catalogue->files, compare_items_by_name);

	/* Unchanged files go first, so that a clash is blamed on the file that brought it. */
	FOREACH(file, catalogue->files)
		if (is_unchanged(&loader, file))
			try_file(&loader, file);
	FOREACH(file, catalogue->files)
		if (!is_unchanged(&loader, file))
			try_file(&loader, file);
	FOREACH(file, catalogue->files)
		if (!file->accepted)
			fall_back(&loader, file);

	if (!catalogue->ruleset.incomplete)
		strmap_clear(&loader.withheld);
	merger_finish(&loader.merger, &loader.withheld, &catalogue->ruleset, &catalogue->warnings);
	strmap_clear(&loader.seen);
	strmap_clear(&loader.withheld);
	return catalogue;
}

bool catalogue_equal(const struct catalogue *a, const struct catalogue *b)
{
	if (a->files.count != b->files.count || a->errors.count != b->errors.count)
		return false;
	for (size_t i = 0; i < a->files.count; i++)
		if (!text_equal(a->files.items[i].path, b->files.items[i].path) ||
		    !same_text(&a->files.items[i].text, &b->files.items[i].text))
			return false;
	for (size_t i = 0; i < a->errors.count; i++)
		if (!text_equal(a->errors.items[i], b->errors.items[i]))
			return false;
	return true;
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
		buffer_clear(&file->text);
	}
	free(catalogue->files.items);
	ruleset_clear(&catalogue->ruleset);
	strv_clear(&catalogue->errors);
	strv_clear(&catalogue->warnings);
	free(catalogue);
}
