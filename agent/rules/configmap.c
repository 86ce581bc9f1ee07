#include "rules/configmap.h"

#define SOURCE_PREFIX "configmap/"

struct query configmap_query(const char *in_namespace)
{
	return (struct query){ .resource = "configmaps",
			       .subject = "the ConfigMaps",
			       .in_namespace = in_namespace,
			       .label_selector = "driverlabel/rules=true" };
}

struct rule_listing configmap_listing(const char *in_namespace)
{
	return (struct rule_listing){ .name = xasprintf(SOURCE_PREFIX "%s", in_namespace),
				      .state = LISTING_PENDING,
				      .is_secondary = true };
}

static void add_texts(struct rule_listing *listing, const char *name, json_object *data,
		      bool is_binary)
{
	if (!json_object_is_type(data, json_type_object))
		return;

	json_object_object_foreach(data, key, value) {
		AUTO_FREE char *path = xasprintf("%s/%s/%s", listing->name, name, key);
		const char *text = text_or(json_object_get_string(value), "");
		size_t length = is_binary ? 0 : (size_t)json_object_get_string_len(value);
		struct rule_text *file = rule_listing_add(listing, path, text, length);

		/* That is where kubectl puts a file that was saved as UTF-16 or Latin-1. */
		if (is_binary)
			file->error =
				xstrdup("binaryData is not read; save the file as UTF-8, and put "
					"it in data");
	}
}

bool configmap_add_files(struct rule_listing *listing, json_object *object)
{
	const char *name = json_member_string(json_member(object, "metadata"), "name");

	if (!name)
		return false;
	add_texts(listing, name, json_member(object, "data"), false);
	add_texts(listing, name, json_member(object, "binaryData"), true);
	return true;
}

bool configmap_has_file(const char *path)
{
	return text_starts_with(path, SOURCE_PREFIX);
}
