#include "rules/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/worker.h"
#include "rules/reader.h"

const char *const rule_file_patterns[] = { "*.yaml", "*.yml", "*.json", NULL };

/* Passed over in silence: editors' and package managers' leftovers, a ConfigMap's ..data. */
static const char *const leftovers[] = {
	".*",	     "*~",	  "#*",	     "*.bak",	   "*.old",    "*.orig",  "*.rej",
	"*.sw?",     "*.tmp",	  "*.save",  "*.disabled", "*.dpkg-*", "*.ucf-*", "*.rpmnew",
	"*.rpmsave", "*.rpmorig", "README*", "*.md",	   NULL,
};

static bool name_matches(const char *name, const char *const *patterns)
{
	for (; *patterns; patterns++)
		if (fnmatch(*patterns, name, FNM_CASEFOLD) == 0)
			return true;
	return false;
}

bool disk_is_rule_file(const char *name)
{
	return name_matches(name, rule_file_patterns) && !name_matches(name, leftovers);
}

static char *describe_error(int err)
{
	if (err == -EFBIG)
		return xasprintf("larger than the limit of %zu MiB", MAX_FILE_SIZE / MIB);
	if (err == -E2BIG)
		return xasprintf("more entries than the limit of %d", MAX_FILES);
	return xstrdup(strerror(-err));
}

static void read_file(struct rule_listing *listing, const char *path)
{
	struct rule_text *text = rule_listing_add(listing, path, NULL, 0);
	int err = file_read(path, MAX_FILE_SIZE, &text->text);

	text->identity = realpath(path, NULL);
	if (err) {
		buffer_clear(&text->text);
		text->error = describe_error(err);
	}
}

static void read_entry(struct rule_listing *listing, const char *name)
{
	AUTO_FREE char *path = path_join(listing->name, name);
	struct stat status;

	worker_reading(path);
	if (name_matches(name, rule_file_patterns) &&
	    (stat(path, &status) < 0 || S_ISREG(status.st_mode)))
		read_file(listing, path);
	else
		strv_take(&listing->warnings,
			  xasprintf("%s: ignored: only files that end in .yaml, .yml or .json are "
				    "read",
				    path));
}

static int read_source(struct rule_listing *listing)
{
	CLEANUP(strv_clear) struct strv names = {};
	struct stat status;

	worker_reading(listing->name);
	if (stat(listing->name, &status) < 0)
		return -errno;
	if (!S_ISDIR(status.st_mode)) {
		read_file(listing, listing->name);
		return 0;
	}

	int err = directory_list(AT_FDCWD, listing->name, &names);

	if (names.count > MAX_FILES)
		return -E2BIG;
	FOREACH(name, names)
		if (!name_matches(*name, leftovers))
			read_entry(listing, *name);
	return err;
}

struct rule_listing disk_read(const char *path, bool is_optional)
{
	struct rule_listing listing = { .name = xstrdup(path), .state = LISTING_COMPLETE };
	int err = read_source(&listing);

	if (err) {
		listing.state = LISTING_FAILED;
		listing.error = describe_error(err);
		listing.is_optional = is_optional && err == -ENOENT;
	}
	return listing;
}

bool disk_is_descriptor(const char *path)
{
	return text_equal(path, "/dev/stdin") || text_starts_with(path, "/dev/fd/") ||
	       text_starts_with(path, "/proc/self/fd/");
}

void disk_pack(struct buffer *buffer, const struct rule_listing *listing)
{
	wire_put_text(buffer, listing->name);
	wire_put_number(buffer, listing->state);
	wire_put_text(buffer, listing->error);
	wire_put_number(buffer, listing->is_optional);
	wire_put_list(buffer, &listing->warnings);
	wire_put_number(buffer, (long long)listing->texts.count);
	FOREACH(text, listing->texts) {
		wire_put_text(buffer, text->name);
		wire_put_bytes(buffer, text_or(text->text.text, ""), text->text.length);
		wire_put_text(buffer, text->identity);
		wire_put_text(buffer, text->error);
	}
}

struct rule_listing disk_unpack(struct wire *wire)
{
	struct rule_listing listing = {};

	listing.name = xstrdup(wire_get_text(wire));
	listing.state = (enum listing_state)wire_get_number(wire);
	listing.error = xstrdup(wire_get_text(wire));
	listing.is_optional = wire_get_number(wire);
	wire_get_list(wire, &listing.warnings);
	for (long long count = wire_get_number(wire); count > 0; count--) {
		const char *name = wire_get_text(wire);
		struct wire bytes = wire_get_bytes(wire);
		struct rule_text *text = rule_listing_add(&listing, name, bytes.next,
							  (size_t)(bytes.end - bytes.next));

		text->identity = xstrdup(wire_get_text(wire));
		text->error = xstrdup(wire_get_text(wire));
	}
	return listing;
}
