#include "rules/listing.h"

struct rule_text *rule_listing_add(struct rule_listing *listing, const char *name,
				   const char *bytes, size_t length)
{
	struct rule_text *text = VECTOR_PUSH(listing->texts);

	text->name = xstrdup(name);
	buffer_add(&text->text, text_or(bytes, ""), length);
	return text;
}

bool rule_listing_equal(const struct rule_listing *a, const struct rule_listing *b)
{
	if (a->state != b->state || !text_equal(a->error, b->error) ||
	    a->texts.count != b->texts.count)
		return false;
	for (size_t i = 0; i < a->texts.count; i++) {
		const struct rule_text *x = &a->texts.items[i], *y = &b->texts.items[i];

		if (!text_equal(x->name, y->name) || !text_equal(x->error, y->error) ||
		    !same_bytes(&x->text, &y->text))
			return false;
	}
	return true;
}

void rule_listing_clear(struct rule_listing *listing)
{
	FOREACH(text, listing->texts) {
		free(text->name);
		free(text->identity);
		free(text->error);
		buffer_clear(&text->text);
	}
	free(listing->texts.items);
	free(listing->name);
	free(listing->error);
	strv_clear(&listing->warnings);
	*listing = (struct rule_listing){};
}

bool source_has_file(const char *source, const char *path)
{
	if (!text_starts_with(path, source))
		return false;

	char next = path[strlen(source)];

	return !next || next == '/' || text_ends_with(source, "/");
}

bool same_bytes(const struct buffer *a, const struct buffer *b)
{
	return a->length == b->length && (!a->length || memcmp(a->text, b->text, a->length) == 0);
}
