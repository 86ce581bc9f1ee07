/* A template is parsed and, if it is sound, run on some data. It must stay within its limits. */
#include "decide/render.h"
#include "tests/fuzz/fuzz.h"

static const struct datum *sample(struct arena *arena)
{
	struct datum *root = datum_new(arena, (struct datum){ DATUM_MAP });
	struct datum *devices = datum_ensure(arena, datum_ensure(arena, root, "pci", DATUM_MAP),
					     "device", DATUM_LIST);

	for (int i = 0; i < 3; i++) {
		struct datum *device = datum_new(arena, (struct datum){ DATUM_MAP });

		datum_set(device, "vendor", datum_text(arena, "10de"));
		datum_set(device, "class", datum_text(arena, i ? "0302" : ""));
		datum_append(devices, device);
	}
	return root;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *source = xstrndup((const char *)data, size);
	AUTO_FREE char *error = NULL;
	CLEANUP(template_clear) struct template template;
	CLEANUP(strv_clear) struct strv keys = {};
	CLEANUP(arena_clear) struct arena arena = {};
	CLEANUP(rendering_clear) struct rendering rendering = { &arena };
	enum template_fault fault = template_parse(&template, source, &error);

	template_list_keys(source, &keys);
	REQUIRE((fault == TEMPLATE_SOUND) == !error);
	if (error)
		return 0;
	render(&rendering, &template, sample(&arena));
	REQUIRE(rendering.error || (rendering.steps <= RENDER_MAX_STEPS &&
				    rendering.output.length <= RENDER_MAX_OUTPUT));
	return 0;
}
