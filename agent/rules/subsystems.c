#include "rules/subsystems.h"

#include "base/text.h"

/* Those that rules often name. */
static const char *const common[] = {
	"accel",       "auxiliary", "block", "drm",  "hwmon", "infiniband", "infiniband_verbs",
	"misc",	       "net",	    "nvme",  "pci",  "scsi",  "sound",	    "platform",
	"video4linux", "virtio",    "usb",   "vfio", NULL,
};

/* Real ones that are a single edit away from those. */
static const char *const look_alikes[] = { "peci", "scmi", "nvmem", "uwb", "vio", "scpi", NULL };

static const char *const other_words[][2] = {
	{ "pcie", "pci" },	  { "pci-e", "pci" },	     { "pci-express", "pci" },
	{ "gpu", "drm" },	  { "dri", "drm" },	     { "network", "net" },
	{ "ethernet", "net" },	  { "nic", "net" },	     { "ib", "infiniband" },
	{ "rdma", "infiniband" }, { "disk", "block" },	     { "storage", "block" },
	{ "v4l", "video4linux" }, { "v4l2", "video4linux" }, { "audio", "sound" },
};

static bool is_among(const char *name, const char *const *names)
{
	while (*names && !text_equal(*names, name))
		names++;
	return *names;
}

/* One letter was added, left out or changed, or two neighbours were swapped. */
static bool is_one_slip_away(const char *a, const char *b)
{
	while (*a && *a == *b) {
		a++;
		b++;
	}
	if (!*a || !*b)
		return strlen(a) + strlen(b) == 1;

	bool swapped = a[0] == b[1] && a[1] == b[0] && text_equal(a + 2, b + 2);

	return swapped || text_equal(a + 1, b) || text_equal(a, b + 1) || text_equal(a + 1, b + 1);
}

const char *subsystem_probably_meant(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(other_words); i++)
		if (text_equal(name, other_words[i][0]))
			return other_words[i][1];
	if (is_among(name, common) || is_among(name, look_alikes))
		return NULL;
	for (const char *const *known = common; *known; known++)
		if (is_one_slip_away(name, *known))
			return *known;
	return NULL;
}
