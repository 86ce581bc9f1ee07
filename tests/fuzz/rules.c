/* A rule file is parsed, merged with another, and run against a small machine. */
#include "facts/recording.h"
#include "rules/merge.h"
#include "rules/parse.h"
#include "tests/fuzz/fuzz.h"

static const char neighbour[] = "rules: {name: other, modules: a, labels: {shared: one},"
				"  nodeSelector: {matchLabels: {zone: a}}}";

static const char machine[] =
	"format: 1\n"
	"kernelVersion: {'*': , full: 6.1.0-9+, major: 6, minor: 1}\n"
	"kernelConfigErrors: {'*': denied}\n"
	"osRelease: {'*': , ID: debian}\n"
	"paths: {/dev/a: /dev/a, /dev/b: }\n"
	"modules:\n"
	"  a: {state: live, version: 1.2.3+, parameters: {'*': , p: Y, q: ''}}\n"
	"  b: {state: built-in}\n"
	"  c: {state: unknown, error: denied}\n"
	"subsystems:\n"
	"  block: {error: denied}\n"
	"  net: {devices: [{name: eth0, attributes: {mtu: 1500, operstate: up}}]}\n"
	"  usb: {devices: [{name: 1-1, vendor: '0403', classes: ['00', ff0000]}]}\n"
	"  pci:\n"
	"    devices:\n"
	"      - {name: x, vendor: 10de, device: 20b0, classes: '030200', drivers: a, sriov: pf}\n"
	"      - {name: y, vendor: 10de, device: 20b0, claimants: [a, d]}\n";

static void add_file(struct merger *merger, const char *name, const char *text, size_t length)
{
	CLEANUP(ruleset_clear) struct ruleset file = {};
	CLEANUP(problems_clear) struct problems problems = { .file = name };

	rule_file_parse(text, length, &file, &problems);
	REQUIRE(merger_add(merger, &file, &problems) == !problems.errors.count);
	FOREACH(error, problems.errors)
		REQUIRE(text_starts_with(*error, name));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct facts facts;
	CLEANUP(ruleset_clear) struct ruleset ruleset = {};
	CLEANUP(strv_clear) struct strv warnings = {};
	struct merger merger = {};

	if (!facts.modules.count) {
		struct problems problems = { .file = "machine" };

		recording_read(machine, strlen(machine), &facts, &problems);
		REQUIRE(!problems.errors.count);
	}
	add_file(&merger, "neighbour", neighbour, strlen(neighbour));
	add_file(&merger, "input", (const char *)data, size);
	merger_finish(&merger, &(struct strmap){}, &ruleset, &warnings);
	exercise(&ruleset, &facts);
	return 0;
}
