#include "base/json.h"

#include <limits.h>

#include "base/json_syntax.h"

void json_putp(json_object **object)
{
	json_object_put(*object);
}

json_object *json_parse_object(const char *text, size_t length)
{
	if (length > INT_MAX || !json_is_valid(text, length))
		return NULL;

	json_tokener *tokener = must(json_tokener_new_ex(JSON_MAX_DEPTH));
	CLEANUP(json_putp) json_object *object = json_tokener_parse_ex(tokener, text, (int)length);

	json_tokener_free(tokener);
	return json_object_is_type(object, json_type_object) ? TAKE(object) : NULL;
}

const char *json_text(json_object *object, bool pretty)
{
	int layout = pretty ? JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED : 0;

	return must((char *)json_object_to_json_string_ext(
		object, layout | JSON_C_TO_STRING_NOSLASHESCAPE));
}

json_object *json_member(json_object *object, const char *key)
{
	return json_object_object_get(object, key);
}

/* NULL for any other type. */
static const char *json_string(json_object *value)
{
	return json_object_is_type(value, json_type_string) ? json_object_get_string(value) : NULL;
}

const char *json_member_string(json_object *object, const char *key)
{
	return json_string(json_member(object, key));
}

size_t json_length(json_object *array)
{
	return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}

bool json_to_strmap(json_object *object, struct strmap *map)
{
	if (!json_object_is_type(object, json_type_object))
		return !object;

	json_object_object_foreach(object, key, value) {
		if (value && !json_string(value))
			return false;
		strmap_set(map, key, json_string(value));
	}
	return true;
}

json_object *json_new_object(void)
{
	return must(json_object_new_object());
}

/* NULL gives null. */
static json_object *json_new_string(const char *text)
{
	if (!text)
		return NULL;

	AUTO_FREE char *valid = text_escape(text, false);

	return must(json_object_new_string(valid));
}

void json_set(json_object *object, const char *key, json_object *value)
{
	AUTO_FREE char *valid = text_escape(key, false);

	must(json_object_object_add(object, valid, value) < 0 ? NULL : object);
}

json_object *json_append(json_object *array, json_object *value)
{
	must(json_object_array_add(array, value) < 0 ? NULL : array);
	return value;
}

void json_set_string(json_object *object, const char *key, const char *text)
{
	json_set(object, key, json_new_string(text));
}

void json_set_optional(json_object *object, const char *key, const char *text)
{
	if (text)
		json_set_string(object, key, text);
}

void json_set_bool(json_object *object, const char *key, bool value)
{
	json_set(object, key, must(json_object_new_boolean(value)));
}

void json_set_strmap(json_object *object, const char *key, const struct strmap *map)
{
	json_object *members = json_set_object(object, key);

	FOREACH(pair, *map)
		json_set_string(members, pair->key, pair->value);
}

void json_set_strv(json_object *object, const char *key, const struct strv *list)
{
	json_object *array = json_set_array(object, key);

	FOREACH(item, *list)
		json_append(array, json_new_string(*item));
}

json_object *json_set_object(json_object *object, const char *key)
{
	json_object *member = json_new_object();

	json_set(object, key, member);
	return member;
}

json_object *json_set_array(json_object *object, const char *key)
{
	json_object *member = must(json_object_new_array());

	json_set(object, key, member);
	return member;
}

json_object *json_append_object(json_object *array)
{
	return json_append(array, json_new_object());
}
