#include "rules/output.h"

const struct output_type *const output_types[OUTPUT_KIND_COUNT] = {
	[OUTPUT_LABEL] = &label_type,
	[OUTPUT_ANNOTATION] = &annotation_type,
	[OUTPUT_TAINT] = &taint_type,
	[OUTPUT_RESOURCE] = &resource_type,
};

bool output_is_valid(enum output_kind kind, const char *key, const char *value)
{
	return output_types[kind]->key_is_valid(key) && output_types[kind]->value_is_valid(value);
}

bool output_values_equal(enum output_kind kind, const char *a, const char *b)
{
	if (a && b && output_types[kind]->values_equal)
		return output_types[kind]->values_equal(a, b);
	return text_equal(a, b);
}

static int compare_outputs(const void *a, const void *b)
{
	const struct output *x = a, *y = b;

	if (x->kind != y->kind)
		return x->kind < y->kind ? -1 : 1;
	return strcmp(x->key, y->key);
}

static bool is_at(const struct outputs *outputs, size_t index, const struct output *wanted)
{
	return index < outputs->count && compare_outputs(wanted, &outputs->items[index]) == 0;
}

const char *outputs_get(const struct outputs *outputs, enum output_kind kind, const char *key)
{
	const struct output wanted = { kind, (char *)key };
	size_t index = VECTOR_SEEK(*outputs, &wanted, compare_outputs);

	return is_at(outputs, index, &wanted) ? outputs->items[index].value : NULL;
}

void outputs_set(struct outputs *outputs, enum output_kind kind, const char *key, const char *value)
{
	const struct output wanted = { kind, (char *)key };
	size_t index = VECTOR_SEEK(*outputs, &wanted, compare_outputs);

	if (!is_at(outputs, index, &wanted))
		*VECTOR_INSERT(*outputs, index) = (struct output){ kind, xstrdup(key) };
	text_assign(&outputs->items[index].value, xstrdup(value));
}

void outputs_merge(struct outputs *outputs, const struct outputs *from)
{
	FOREACH(output, *from)
		outputs_set(outputs, output->kind, output->key, output->value);
}

bool outputs_equal(const struct outputs *a, const struct outputs *b)
{
	if (a->count != b->count)
		return false;
	for (size_t i = 0; i < a->count; i++) {
		if (compare_outputs(&a->items[i], &b->items[i]) != 0)
			return false;
		if (!text_equal(a->items[i].value, b->items[i].value))
			return false;
	}
	return true;
}

void outputs_clear(struct outputs *outputs)
{
	FOREACH(output, *outputs) {
		free(output->key);
		free(output->value);
	}
	free(outputs->items);
	*outputs = (struct outputs){};
}
