#include "cli/fleet.h"

#include <unistd.h>

#include "base/label.h"
#include "kube/listing.h"

#define PROGRESS_AFTER SEC
#define PROGRESS_INTERVAL (200 * MSEC)

struct visitor {
	fleet_visit_fn *visit;
	void *data;
	struct listing listing;
	size_t count;
	struct event *progress;
	bool progress_shown;
};

const char *nodes_noun(size_t count)
{
	return count == 1 ? "Node" : "Nodes";
}

bool fleet_node_read(json_object *object, struct fleet_node *node)
{
	json_object *metadata = json_member(object, "metadata");
	json_object *annotations = json_member(metadata, "annotations");

	*node = (struct fleet_node){
		.object = object,
		.name = resource_name_of(object),
		.labels = json_member(metadata, "labels"),
		.owned = json_member_string(annotations, ANNOTATION_OWNED),
		.skip = json_member_string(annotations, ANNOTATION_SKIP),
		.status = json_member_string(annotations, ANNOTATION_STATUS),
		.heartbeat = heartbeat_of(object),
	};
	return node->name && dns_name_is_valid(node->name);
}

static bool on_object(void *data, json_object *object)
{
	struct visitor *visitor = data;
	time_t server_time = visitor->listing.date;
	struct fleet_node node;

	if (!fleet_node_read(object, &node))
		return false;
	visitor->count++;
	visitor->visit(visitor->data, &node, server_time ? server_time : time(NULL));
	return true;
}

static void on_progress(int fd, short what, void *data)
{
	struct visitor *visitor = data;
	size_t remaining = visitor->listing.remaining;

	/* The server does not count what is left of a list that has a selector. */
	if (remaining)
		fprintf(stderr, "\rReading Nodes: %zu of %zu", visitor->count,
			visitor->count + remaining);
	else
		fprintf(stderr, "\rReading Nodes: %zu", visitor->count);
	visitor->progress_shown = true;
	timer_set_in(visitor->progress, PROGRESS_INTERVAL);
}

static char *field_selector_for(const struct options *options)
{
	if (!options_name_one_node(options))
		return NULL;
	return text_lower(xasprintf("metadata.name=%s", options->agent.node_name));
}

bool fleet_visit(struct cluster *cluster, fleet_visit_fn *visit, void *data)
{
	const struct options *options = cluster->options;
	AUTO_FREE char *field_selector = field_selector_for(options);
	struct visitor visitor = { .visit = visit, .data = data };

	visitor.listing = (struct listing){ .query = { .resource = "nodes",
						       .subject = "the Nodes",
						       .label_selector = options->selector,
						       .field_selector = field_selector },
					    .on_object = on_object,
					    .data = &visitor };
	visitor.progress = timer_new(cluster->loop, on_progress, &visitor);
	if (isatty(STDERR_FILENO) && !options->verbose)
		timer_set_in(visitor.progress, PROGRESS_AFTER);

	bool whole = listing_run(&visitor.listing, &cluster->client, cluster->node_writer.channel,
				 options->agent.timeout);

	if (visitor.progress_shown)
		fprintf(stderr, "\r%40s\r", "");
	if (!whole)
		log_error("listing the Nodes at %s: %s", cluster->client.credentials.server,
			  visitor.listing.error);
	event_clear(&visitor.progress);
	listing_clear(&visitor.listing);
	return whole;
}
