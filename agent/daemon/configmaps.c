#include "daemon/configmaps.h"

#include "rules/configmap.h"

/* A chart's ConfigMaps change one after another, and each load parses every file. */
#define SETTLE_TIME (100 * MSEC)

static bool server_answers(const struct configmaps *configmaps)
{
	return configmaps->node_writer->reconciler.node && !configmaps->node_writer->error;
}

/*
 * A failed listing holds its labels for the grace period, and a pending one for ever. An outage
 * must not use up the grace, or the labels would go if the Node happened to be read first after it.
 */
static struct rule_listing current_listing(const struct configmaps *configmaps)
{
	const struct mirror *mirror = &configmaps->mirror;
	struct rule_listing listing = configmap_listing(configmaps->in_namespace);

	if (mirror->loaded) {
		listing.state = LISTING_COMPLETE;
		FOREACH(entry, mirror->objects)
			configmap_add_files(&listing, entry->object);
	} else if (mirror->error && server_answers(configmaps)) {
		listing.state = LISTING_FAILED;
		listing.error = xasprintf("cannot be listed: %s", mirror->error);
	}
	return listing;
}

void configmaps_announce(struct configmaps *configmaps)
{
	CLEANUP(rule_listing_clear) struct rule_listing listing = current_listing(configmaps);

	reloader_set_listing(configmaps->reloader, &listing);
}

static void on_settled(int fd, short what, void *data)
{
	configmaps_announce(data);
}

static void on_change(void *data)
{
	struct configmaps *configmaps = data;

	if (configmaps->mirror.error)
		log_limited(&configmaps->error_log, LOG_ERR,
			    "listing the ConfigMaps in namespace %s: %s", configmaps->in_namespace,
			    configmaps->mirror.error);
	if (!timer_is_set(configmaps->settle))
		timer_set_in(configmaps->settle, SETTLE_TIME);
}

void configmaps_start(struct configmaps *configmaps, struct client *client)
{
	configmaps->settle = timer_new(client->loop, on_settled, configmaps);
	configmaps->mirror = (struct mirror){ .query = configmap_query(configmaps->in_namespace),
					      .on_change = on_change,
					      .data = configmaps };
	mirror_start(&configmaps->mirror, client);
}

void configmaps_clear(struct configmaps *configmaps)
{
	mirror_clear(&configmaps->mirror);
	event_clear(&configmaps->settle);
}
