#include "cli/machine.h"

#include "base/file.h"
#include "probes/boot.h"

enum comparison {
	CANNOT_COMPARE,
	SAME,
	DIFFERENT,
};

static enum comparison compare(json_object *node, const char *field, const char *path)
{
	json_object *reported = json_member(json_member(node, "status"), "nodeInfo");
	const char *theirs = text_or(json_member_string(reported, field), "");
	CLEANUP(buffer_clear) struct buffer ours = {};

	if (!*theirs || file_read(path, KIB, &ours) < 0 || !*text_trim(ours.text))
		return CANNOT_COMPARE;
	return strcasecmp(theirs, ours.text) == 0 ? SAME : DIFFERENT;
}

const char *machine_find_difference(json_object *node, const char *host_root)
{
	AUTO_FREE char *machine_id_path = path_join(host_root, "etc/machine-id");
	enum comparison boot = compare(node, "bootID", BOOT_ID_PATH);
	enum comparison board = compare(node, "systemUUID", "/sys/class/dmi/id/product_uuid");
	enum comparison system = compare(node, "machineID", machine_id_path);

	/* It is the same kernel, even if the Node is a container with an identity of its own. */
	if (boot == SAME)
		return NULL;
	/* The kubelet may not have reported this boot yet. Clones share a machine ID, but no UUID.
	 */
	if (board != CANNOT_COMPARE)
		return board == SAME ? NULL : "its system UUID is not this machine's";
	if (system != CANNOT_COMPARE)
		return system == SAME ? NULL : "its machine ID is not this machine's";
	return boot == DIFFERENT ? "its boot ID is not this machine's" : NULL;
}
