#include "kube/mirror.h"

#include <sys/param.h>

#include "base/backoff.h"

#define LIST_TIMEOUT MINUTE
#define FIRST_RETRY SEC

static void set_clear(struct mirrored_set *set)
{
	FOREACH(entry, *set) {
		free(entry->name);
		json_object_put(entry->object);
	}
	free(set->items);
	*set = (struct mirrored_set){};
}

static void set_store(struct mirrored_set *set, const char *name, json_object *object)
{
	struct mirrored *entry = VECTOR_FIND_OR_ADD(*set, name);

	/* It is often the larger part of an object, and nothing here reads it. */
	json_object_object_del(json_member(object, "metadata"), "managedFields");
	json_object_put(entry->object);
	entry->object = json_object_get(object);
}

static void set_remove(struct mirrored_set *set, const char *name)
{
	struct mirrored *entry = VECTOR_FIND(*set, name);

	if (!entry)
		return;
	free(entry->name);
	json_object_put(entry->object);
	VECTOR_REMOVE(*set, (size_t)(entry - set->items));
}

static bool on_listed(void *data, json_object *object)
{
	struct mirror *mirror = data;
	const char *name = resource_name_of(object);

	if (name)
		set_store(&mirror->arriving, name, object);
	return name;
}

static bool on_event(void *data, json_object *object, bool deleted)
{
	struct mirror *mirror = data;
	const char *name = resource_name_of(object);

	if (!name)
		return false;
	if (deleted)
		set_remove(&mirror->objects, name);
	else
		set_store(&mirror->objects, name, object);
	mirror->on_change(mirror->data);
	return true;
}

static void retry_later(struct mirror *mirror)
{
	usec_t delay = backoff_delay(&mirror->seed, FIRST_RETRY, mirror->failures++, BACKOFF_CAP);

	timer_set_in(mirror->retry, MAX(delay, MIN(mirror->listing.retry_after, RETRY_AFTER_CAP)));
}

static void on_list_done(void *data)
{
	struct mirror *mirror = data;

	text_assign(&mirror->error, xstrdup(mirror->listing.error));
	if (mirror->error) {
		set_clear(&mirror->arriving);
		retry_later(mirror);
	} else {
		set_clear(&mirror->objects);
		mirror->objects = mirror->arriving;
		mirror->arriving = (struct mirrored_set){};
		mirror->loaded = true;
		mirror->failures = 0;
		watch_from(&mirror->watch, mirror->listing.version);
	}
	mirror->on_change(mirror->data);
}

static void list(void *data)
{
	struct mirror *mirror = data;

	listing_start(&mirror->listing, mirror->client, mirror->watch.channel, LIST_TIMEOUT);
}

static void on_retry(int fd, short what, void *data)
{
	list(data);
}

void mirror_start(struct mirror *mirror, struct client *client)
{
	mirror->client = client;
	mirror->seed = random_seed();
	mirror->retry = timer_new(client->loop, on_retry, mirror);
	mirror->listing = (struct listing){ mirror->query, on_listed, on_list_done, mirror };
	mirror->watch = (struct watch){ mirror->query, { on_event, mirror }, list };
	watch_init(&mirror->watch, client);
	list(mirror);
}

void mirror_clear(struct mirror *mirror)
{
	listing_clear(&mirror->listing);
	watch_clear(&mirror->watch);
	event_clear(&mirror->retry);
	set_clear(&mirror->objects);
	set_clear(&mirror->arriving);
	free(mirror->error);
	*mirror = (struct mirror){};
}
