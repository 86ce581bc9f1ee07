#include "cli/look.h"

#include "cli/cluster.h"
#include "kube/listing.h"
#include "rules/configmap.h"

struct rule_listings {
	struct rule_listing *items;
	size_t count;
};

static void rule_listings_clear(struct rule_listings *listings)
{
	FOREACH(listing, *listings)
		rule_listing_clear(listing);
	free(listings->items);
}

static void read_in_helper(struct wire *request, struct buffer *reply, int lent)
{
	const char *path = wire_get_text(request);
	bool is_optional = wire_get_number(request);
	CLEANUP(rule_listing_clear) struct rule_listing listing = disk_read(path, is_optional);

	disk_pack(reply, &listing);
}

static void on_read(void *data, struct wire *reply)
{
	struct rule_listing *listing = data;

	rule_listing_clear(listing);
	*listing = disk_unpack(reply);
}

static void on_late(void *data, const char *cause)
{
	struct rule_listing *listing = data;

	listing->error = xstrdup(cause);
}

static struct rule_listing read_path(struct workers *workers, const char *path, bool is_optional)
{
	if (disk_is_descriptor(path))
		return disk_read(path, is_optional);

	struct rule_listing listing = { .name = xstrdup(path), .state = LISTING_PENDING };
	const struct job_spec spec = { read_in_helper, path, NULL, on_read, on_late, &listing };
	struct buffer request = {};

	wire_put_text(&request, path);
	wire_put_number(&request, is_optional);

	struct job *job = workers_submit(workers, &spec, &request);

	workers_finish(workers);
	if (listing.state == LISTING_PENDING) {
		listing.state = LISTING_FAILED;
		job_cancel(&job);
	}
	return listing;
}

static bool on_configmap(void *files, json_object *object)
{
	return configmap_add_files(files, object);
}

static bool list_configmaps(const struct options *options, struct rule_listing *files)
{
	const char *in_namespace = options->agent.rules_namespace;
	usec_t timeout = options->agent.timeout ? options->agent.timeout : REQUEST_TIMEOUT;
	CLEANUP(cluster_clear) struct cluster cluster = {};
	CLEANUP(listing_clear)
	struct listing listing = { .query = configmap_query(in_namespace),
				   .on_object = on_configmap,
				   .data = files };

	*files = configmap_listing(in_namespace);
	if (cluster_open(&cluster, options, NULL) != EXIT_YES)
		return false;
	if (!listing_run(&listing, &cluster.client, cluster.node_writer.channel, timeout)) {
		log_error("listing the ConfigMaps in namespace %s: %s", in_namespace,
			  listing.error);
		return false;
	}
	files->state = LISTING_COMPLETE;
	return true;
}

static bool own_files_are_good(const struct catalogue *catalogue)
{
	FOREACH(file, catalogue->files)
		if (file->error && !file->is_secondary)
			return false;
	return catalogue_is_complete(catalogue);
}

enum exit_code look_open(struct look *look, const struct options *options)
{
	const struct rule_sources *sources = &options->agent.rules;
	CLEANUP(rule_listings_clear) struct rule_listings listings = {};

	look->loop = loop_new();
	look->workers = workers_new(look->loop);
	observer_init(&look->observer, options->agent.host_root, look->loop, look->workers);

	prober_name_node(&look->observer.prober, options->agent.node_name);
	FOREACH(path, sources->paths)
		*VECTOR_PUSH(listings) = read_path(look->workers, *path, sources->optional);
	if (options->agent.rules_namespace && !list_configmaps(options, VECTOR_PUSH(listings)))
		return EXIT_FAILED;

	look->catalogue =
		catalogue_build(&(struct catalogue_input){ .builtin = sources->builtin,
							   .listings = listings.items,
							   .listing_count = listings.count,
							   .now = clock_now() });
	catalogue_log_problems(look->catalogue);
	return own_files_are_good(look->catalogue) ? EXIT_YES : EXIT_USAGE;
}

void look_clear(struct look *look)
{
	if (!look->loop)
		return;
	observer_clear(&look->observer);
	workers_freep(&look->workers);
	catalogue_freep(&look->catalogue);
	loop_freep(&look->loop);
}
