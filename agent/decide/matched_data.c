#include "decide/matched_data.h"

/* One term whose matches are being added to a list. */
struct gathering {
	struct arena *arena;
	const struct scope *scope;
	const struct feature *feature;
	const struct term *term;
	struct datum *list;
};

/* What it takes to read one element of a device when the template asks for it. */
struct deferral {
	struct gathering gathering;
	const struct instance *device;
	const struct element *element;
};

static struct datum *keep_text(struct arena *arena, const char *text)
{
	return datum_text(arena, arena_keep(arena, xstrdup(text)));
}

/* Adds its values as NFD shows them. False if they are unknown. */
static bool read_element(const struct gathering *gathering, const struct instance *device,
			 const struct element *element, struct strv *values)
{
	const struct expression wanted = { (char *)element->key, .place = element->place,
					   .polled = element->changes_silently };
	struct reading stand_in;

	if (!element->key) {
		strv_add(values, device->name);
		return true;
	}

	const struct reading *reading =
		scope_read(gathering->scope, gathering->term, device, &wanted, &stand_in);

	if (element->view)
		element->view(&reading->values, values);
	else if (reading->values.count)
		strv_add(values, reading->values.items[0]);
	return !reading->doubt.cause;
}

static struct datum *fetch_element(const void *context, bool *is_unknown)
{
	const struct deferral *deferral = context;
	CLEANUP(strv_clear) struct strv values = {};

	*is_unknown =
		!read_element(&deferral->gathering, deferral->device, deferral->element, &values);
	return values.count ? keep_text(deferral->gathering.arena, values.items[0]) : NULL;
}

static struct datum *add_entry(const struct gathering *gathering)
{
	struct datum *entry = datum_new(gathering->arena, (struct datum){ DATUM_MAP });

	datum_append(gathering->list, entry);
	return entry;
}

/* All but the element that repeats. */
static struct datum *add_device_entry(const struct gathering *gathering,
				      const struct instance *device)
{
	struct datum *entry = add_entry(gathering);

	for (const struct element *element = gathering->feature->elements; element->name;
	     element++) {
		if (element == gathering->feature->repeats)
			continue;

		struct deferral *deferral =
			arena_keep(gathering->arena, xcalloc(sizeof(*deferral)));
		const struct datum deferred = { DATUM_DEFERRED, .fetch = fetch_element,
						.context = deferral };

		*deferral = (struct deferral){ *gathering, device, element };
		datum_set(entry, element->name, datum_new(gathering->arena, deferred));
	}
	return entry;
}

static bool is_selected_value(const struct term *term, const struct element *element,
			      const char *value)
{
	FOREACH(selector, term->selectors)
		if (text_equal(selector->key, element->key) &&
		    expression_holds(selector, value) != TRUTH_YES)
			return false;
	return true;
}

static void add_device(const struct gathering *gathering, const struct instance *device)
{
	const struct element *repeats = gathering->feature->repeats;
	CLEANUP(strv_clear) struct strv values = {};

	if (!repeats) {
		add_device_entry(gathering, device);
		return;
	}
	read_element(gathering, device, repeats, &values);
	FOREACH(value, values)
		if (is_selected_value(gathering->term, repeats, *value))
			datum_set(add_device_entry(gathering, device), repeats->name,
				  keep_text(gathering->arena, *value));
}

/* The instance is NULL if the name matched by being absent. */
static void add_named(const struct gathering *gathering, const char *name,
		      const struct instance *instance)
{
	const char *value = text_or(instance_property(instance, VALUE), "");
	struct datum *entry = add_entry(gathering);

	datum_set(entry, "Name", datum_text(gathering->arena, name));
	if (!gathering->feature->has_flags || *value)
		datum_set(entry, "Value", datum_text(gathering->arena, value));
}

static const char *name_of(const struct instance *instance)
{
	return text_or(instance_property(instance, MODULE_LISTED_AS), instance->name);
}

static int compare_entries(const void *a, const void *b)
{
	const struct member *x = a, *y = b;

	return strcmp(x->value->members.items->value->text, y->value->members.items->value->text);
}

static void sort_by_name(struct datum *list, size_t start)
{
	if (start < list->members.count)
		array_sort(list->members.items + start, list->members.count - start,
			   sizeof(struct member), compare_entries);
}

static bool add_matches(const struct gathering *gathering)
{
	const struct term *term = gathering->term;
	CLEANUP(match_clear) struct match match = term_match(term, gathering->scope);
	size_t start = gathering->list->members.count;

	if (term->name) {
		add_named(gathering, text_or(term->spelling, term->name),
			  match.matched.count ? match.matched.items[0] : NULL);
		return true;
	}
	/* Such a term only asks whether the machine has the feature at all. */
	if (!term->min)
		return true;

	FOREACH(instance, match.matched) {
		if (gathering->feature->shape == FEATURE_DEVICES)
			add_device(gathering, *instance);
		else
			add_named(gathering, name_of(*instance), *instance);
	}
	if (gathering->feature->shape != FEATURE_DEVICES)
		sort_by_name(gathering->list, start);
	return !match.unsure;
}

static struct datum *list_for(struct arena *arena, struct datum *root, const char *feature)
{
	char *domain = arena_keep(arena, xstrdup(feature));
	char *name = strchr(domain, '.');

	*name++ = '\0';
	return datum_ensure(arena, datum_ensure(arena, root, domain, DATUM_MAP), name, DATUM_LIST);
}

const struct datum *matched_data(struct arena *arena, const struct checks *checks,
				 const struct scope *scope)
{
	struct datum *root = datum_new(arena, (struct datum){ DATUM_MAP });
	bool is_known = true;

	FOREACH(check, *checks) {
		struct gathering gathering = { arena, scope, &check->feature };

		gathering.list = list_for(arena, root, check->subject);
		FOREACH(term, check->terms) {
			gathering.term = term;
			is_known &= add_matches(&gathering);
		}
	}
	return is_known ? root : NULL;
}
