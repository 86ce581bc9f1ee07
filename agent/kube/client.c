#include "kube/client.h"

#include <sys/param.h>

#include "kube/libraries.h"
#include "kube/plugin.h"

struct channel {
	struct client *client;
	struct transport *transport;
	unsigned generation;
	struct request request; /* the caller's */
	struct request sent;	/* the same, with our callbacks */
	bool awaits_plugin;
};

static void tally(struct tallies *tallies, const char *name)
{
	VECTOR_FIND_OR_ADD(*tallies, name)->count++;
}

static void tallies_clear(struct tallies *tallies)
{
	FOREACH(entry, *tallies)
		free(entry->name);
	free(tallies->items);
}

static void forget_request(struct channel *channel)
{
	free(TAKE(channel->request.path));
	free(TAKE(channel->request.body));
	channel->awaits_plugin = false;
}

static bool on_data(void *data, struct buffer *received)
{
	const struct channel *channel = data;

	return channel->request.on_data(channel->request.data, received);
}

static void on_done(void *data, const struct response *response)
{
	struct channel *channel = data;
	struct client *client = channel->client;

	if (response->error) {
		AUTO_FREE char *code = xasprintf("%ld", response->code);

		tally(&client->errors, response->code ? code : "none");
	}
	if (response->code == 401 && channel->generation == client->generation)
		client->refused = true;
	log_debug("%s %s: %s", channel->request.verb, channel->request.path,
		  text_or(response->error, "done"));
	forget_request(channel);
	channel->request.on_done(channel->request.data, response);
}

static void dispatch(struct channel *channel)
{
	struct client *client = channel->client;

	/* A connection keeps the certificate that it was opened with. */
	if (channel->generation != client->generation)
		transport_reset(channel->transport);
	channel->generation = client->generation;
	channel->awaits_plugin = false;
	channel->sent = channel->request;
	channel->sent.on_data = channel->request.on_data ? on_data : NULL;
	channel->sent.on_done = on_done;
	channel->sent.data = channel;
	tally(&client->requests, channel->request.verb);
	transport_send(channel->transport, &client->credentials, &channel->sent);
}

static void adopt_identity(struct client *client, struct plugin_result *result)
{
	usec_t life = (result->expires - time(NULL)) * SEC;

	/* Early, so that no label waits for it; but a plugin with a cache is not pestered. */
	if (result->expires > client->expires && life > 0)
		timer_set_in(client->renewal, life - MIN(life / 5, MINUTE));
	identity_clear(&client->credentials.identity);
	client->credentials.identity = result->identity;
	result->identity = (struct identity){};
	client->expires = result->expires;
	client->generation++;
}

static void on_plugin_done(void *data, struct plugin_result *result)
{
	struct client *client = data;
	VECTOR(struct channel *) waiting = {};

	plugin_free(TAKE(client->plugin));
	if (!result->error)
		adopt_identity(client, result);

	/* A callback may send again, and that request is for the next run to answer. */
	FOREACH(channel, client->channels)
		if ((*channel)->awaits_plugin)
			*VECTOR_PUSH(waiting) = *channel;
	if (result->error && !waiting.count)
		log_limited(&client->reload_log, LOG_WARNING, "%s", result->error);
	FOREACH(channel, waiting) {
		if (!(*channel)->awaits_plugin)
			continue;
		if (result->error)
			on_done(*channel, &(struct response){ .error = result->error });
		else
			dispatch(*channel);
	}
	free(waiting.items);
}

static void start_plugin(struct client *client)
{
	if (!client->plugin)
		client->plugin =
			plugin_start(client->loop, &client->credentials, on_plugin_done, client);
}

static void on_renewal(int fd, short what, void *data)
{
	start_plugin(data);
}

static bool needs_plugin(const struct client *client)
{
	const struct credentials *credentials = &client->credentials;
	bool has_identity = credentials->identity.token || credentials->identity.certificate;

	return credentials->plugin.arguments.count &&
	       (!has_identity || (client->expires && client->expires <= time(NULL)));
}

int client_load_credentials(struct client *client, char **error)
{
	CLEANUP(credentials_clear) struct credentials loaded = {};
	int err = source_load(&client->source, &loaded, error);

	if (err)
		return err;

	struct credentials old = client->credentials;

	client->credentials = loaded;
	loaded = old;
	client->generation++;
	client->refused = false;
	client->expires = 0;
	timer_set(client->renewal, NEVER);
	return 0;
}

static void refresh_credentials(struct client *client)
{
	AUTO_FREE char *error = NULL;

	/* What a running plugin prints is meant for the server that it was started for. */
	if (client->plugin || (!client->refused && !credentials_are_outdated(&client->credentials)))
		return;
	if (client_load_credentials(client, &error) < 0)
		log_limited(&client->reload_log, LOG_WARNING,
			    "%s; going on with the credentials read before", error);
}

void channel_send(struct channel *channel, struct request request)
{
	channel->request = request;
	refresh_credentials(channel->client);
	channel->awaits_plugin = needs_plugin(channel->client);
	if (channel->awaits_plugin)
		start_plugin(channel->client);
	else
		dispatch(channel);
}

void channel_reset(struct channel *channel)
{
	transport_reset(channel->transport);
	forget_request(channel);
}

struct channel *channel_new(struct client *client)
{
	struct channel *channel = xcalloc(sizeof(*channel));

	channel->client = client;
	channel->transport = transport_new(client->loop);
	*VECTOR_PUSH(client->channels) = channel;
	return channel;
}

void client_init(struct client *client, struct event_base *loop, const char *kubeconfig,
		 const char *context)
{
	libcurl()->global_init(CURL_GLOBAL_DEFAULT);
	*client = (struct client){ .loop = loop, .source = { kubeconfig, context } };
	client->renewal = timer_new(loop, on_renewal, client);
}

void client_clear(struct client *client)
{
	FOREACH(channel, client->channels) {
		transport_free((*channel)->transport);
		forget_request(*channel);
		free(*channel);
	}
	free(client->channels.items);
	plugin_free(client->plugin);
	event_clear(&client->renewal);
	credentials_clear(&client->credentials);
	source_clear(&client->source);
	tallies_clear(&client->requests);
	tallies_clear(&client->errors);
	libcurl()->global_cleanup();
}
