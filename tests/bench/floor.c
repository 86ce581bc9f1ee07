/*
 * floor NODE_URL CA CERT KEY: the least that a program can do to follow a module, to measure the
 * agent against. It sends one PATCH at the start, and one for each module uevent.
 */
#include <curl/curl.h>
#include <json.h>
#include <libudev.h>
#include <poll.h>
#include <string.h>

static size_t discard(char *bytes, size_t size, size_t count, void *data)
{
	return count;
}

static CURLcode patch(CURL *curl, const char *value)
{
	json_object *body = json_tokener_parse("{\"metadata\": {\"labels\": {}}}");
	json_object *labels =
		json_object_object_get(json_object_object_get(body, "metadata"), "labels");

	json_object_object_add(labels, "floor", value ? json_object_new_string(value) : NULL);
	curl_easy_setopt(curl, CURLOPT_COPYPOSTFIELDS, json_object_to_json_string(body));
	json_object_put(body);
	return curl_easy_perform(curl);
}

int main(int argc, char **argv)
{
	if (argc != 5)
		return 2;

	struct udev_monitor *monitor = udev_monitor_new_from_netlink(udev_new(), "kernel");
	CURL *curl = curl_easy_init();

	udev_monitor_filter_add_match_subsystem_devtype(monitor, "module", NULL);
	udev_monitor_enable_receiving(monitor);
	curl_easy_setopt(curl, CURLOPT_URL, argv[1]);
	curl_easy_setopt(curl, CURLOPT_CAINFO, argv[2]);
	curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
	curl_easy_setopt(curl, CURLOPT_SSLCERT, argv[3]);
	curl_easy_setopt(curl, CURLOPT_SSLKEY, argv[4]);
	curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
	curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, "PATCH");
	curl_easy_setopt(curl, CURLOPT_HTTPHEADER,
			 curl_slist_append(NULL, "Content-Type: application/merge-patch+json"));
	curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, discard);

	struct pollfd events = { udev_monitor_get_fd(monitor), POLLIN };
	CURLcode result = patch(curl, "started");

	while (result == CURLE_OK && poll(&events, 1, -1) > 0) {
		struct udev_device *device = udev_monitor_receive_device(monitor);

		if (device)
			result = patch(curl, strcmp(udev_device_get_action(device), "add") == 0
						     ? "Ready"
						     : NULL);
		udev_device_unref(device);
	}
	fprintf(stderr, "floor: %s\n", curl_easy_strerror(result));
	return 1;
}
