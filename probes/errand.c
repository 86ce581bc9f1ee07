#include "probes/errand.h"

static void put_doubt(struct buffer *bytes, const struct doubt *doubt)
{
	wire_put_text(bytes, doubt->cause);
	wire_put_number(bytes, doubt->pending);
}

static void get_doubt(struct wire *wire, struct doubt *doubt)
{
	const char *cause = wire_get_text(wire);

	doubt_set(doubt, cause, wire_get_number(wire));
}

static void put_instance(struct buffer *bytes, const struct instance *instance)
{
	wire_put_text(bytes, instance ? instance->name : NULL);
	if (!instance)
		return;
	put_doubt(bytes, &instance->doubt);
	wire_put_number(bytes, instance->polled);
	for (enum place place = 0; place < PLACE_COUNT; place++) {
		wire_put_number(bytes, (long long)instance->readings[place].count);
		FOREACH(reading, instance->readings[place]) {
			wire_put_text(bytes, reading->name);
			wire_put_list(bytes, &reading->values);
			put_doubt(bytes, &reading->doubt);
		}
	}
}

static struct instance *get_instance(struct wire *wire)
{
	const char *name = wire_get_text(wire);

	if (!name)
		return NULL;

	struct instance *instance = instance_new(name);

	get_doubt(wire, &instance->doubt);
	instance->polled = wire_get_number(wire);
	for (enum place place = 0; place < PLACE_COUNT; place++) {
		for (long long left = wire_get_number(wire); left > 0; left--) {
			struct reading *reading =
				readings_set(&instance->readings[place], wire_get_text(wire), NULL);

			wire_get_list(wire, &reading->values);
			get_doubt(wire, &reading->doubt);
		}
	}
	return instance;
}

void errand_pack(enum errand_kind kind, const struct inquiry *inquiry, struct buffer *bytes)
{
	wire_put_number(bytes, kind);
	wire_put_text(bytes, inquiry->host_root);
	wire_put_number(bytes, inquiry->survey);
	wire_put_text(bytes, inquiry->node_name);
	wire_put_text(bytes, inquiry->set);
	wire_put_text(bytes, inquiry->name);
	wire_put_number(bytes, inquiry->place);
	wire_put_text(bytes, inquiry->key);
	put_instance(bytes, inquiry->previous);
	if (inquiry->names)
		wire_put_list(bytes, inquiry->names);
}

static void call_reader(enum errand_kind kind, const struct inquiry *inquiry, struct fact_set *set)
{
	const struct source *source = all_sources[source_find(inquiry->set)];
	CLEANUP(instance_freep)
	struct instance *instance = instance_new(text_or(inquiry->name, ""));

	switch (kind) {
	case ERRAND_LIST:
		set->complete = true;
		source->list(inquiry, set);
		/* Values that were worked out from a part of the files cannot be trusted. */
		if (source->is_feature && set->doubt.cause)
			fact_set_empty(set);
		break;
	case ERRAND_DESCRIBE:
		if (source->describe(inquiry, instance))
			fact_set_put(set, TAKE(instance));
		break;
	case ERRAND_READ:
		source->read(inquiry, instance);
		fact_set_put(set, TAKE(instance));
		break;
	}
}

void errand_run(struct wire *wire, struct buffer *reply, int lent)
{
	enum errand_kind kind = (enum errand_kind)wire_get_number(wire);
	struct inquiry inquiry = { .lent = lent };
	CLEANUP(strv_clear) struct strv names = {};
	CLEANUP(fact_set_clear) struct fact_set set = {};

	inquiry.host_root = wire_get_text(wire);
	inquiry.survey = (enum breadth)wire_get_number(wire);
	inquiry.node_name = wire_get_text(wire);
	inquiry.set = wire_get_text(wire);
	inquiry.name = wire_get_text(wire);
	inquiry.place = (enum place)wire_get_number(wire);
	inquiry.key = wire_get_text(wire);

	CLEANUP(instance_freep) struct instance *previous = get_instance(wire);

	inquiry.previous = previous;
	if (wire_has_more(wire)) {
		wire_get_list(wire, &names);
		inquiry.names = &names;
	}
	call_reader(kind, &inquiry, &set);

	wire_put_number(reply, set.complete);
	wire_put_number(reply, set.polled);
	put_doubt(reply, &set.doubt);
	FOREACH(instance, set.instances)
		put_instance(reply, *instance);
}

void errand_unpack_reply(struct wire *reply, struct fact_set *set)
{
	set->complete = wire_get_number(reply);
	set->polled = wire_get_number(reply);
	get_doubt(reply, &set->doubt);
	while (wire_has_more(reply))
		fact_set_put(set, get_instance(reply));
}
