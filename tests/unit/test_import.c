/* NodeFeatureRules must mean here what they mean to Node Feature Discovery. */
#include "tests/unit/unit.h"

#define OBJECT "kind: NodeFeatureRule\napiVersion: nfd.k8s-sigs.io/v1alpha1\nspec:\n rules:\n"

static const char machine[] =
	"kernelVersion: {'*': , full: 5.14.0-284.el9+, major: 5, minor: 14}\n"
	"kernelConfig: {'*': }\n"
	"osRelease: {'*': , ID: rhel, V: v1.7.0, N: 10, T: 'true', F: 'false'}\n"
	"modules: {my_gpu: {state: live}, inside: {state: built-in},\n"
	"          vfio_pci: {state: built-in, listedAs: vfio-pci}}\n"
	"sets: {cpu.cpuid: {instances: {AVX2: {properties: {value: ''}},\n"
	"                               AVX10_VERSION: {properties: {value: 2}}}}}\n"
	"subsystems:\n"
	"  pci: {devices: [\n"
	"    {name: a, vendor: 10de, device: 20b0, classes: '030200',\n"
	"     attributes: {'*': , subsystem_vendor: '0x1028'}},\n"
	"    {name: b, vendor: 8086, device: 100e, classes: '020000',\n"
	"     attributes: {'*': , sriov_totalvfs: 8}}]}\n"
	"  usb: {devices: [{name: a, vendor: 1111, classes: ['000000', 0e0100, ff0000]},\n"
	"                  {name: b, vendor: 2222, classes: [ef0201, 0e0100]}]}\n"
	"  net: {devices: [{name: lo, virtual: true}, {name: eth0, attributes: {speed: 25000}}]}\n"
	"  block: {devices: [{name: sda, devtype: disk, attributes: {queue/rotational: 1}},\n"
	"                    {name: sda1, devtype: partition}]}\n";

struct row {
	const char *feature, *holds, *fails;
};

static void expect_term(const char *feature, const char *key, const char *test, const char *start)
{
	AUTO_FREE char *rules =
		xasprintf(OBJECT " - {name: r, matchFeatures: [{feature: %s, %s: {%s}}]}", feature,
			  key, test);
	AUTO_FREE char *verdict = verdict_of(rules, machine);

	if (!text_starts_with(verdict, start))
		fail_msg("%s {%s} gave %s", feature, test, verdict);
}

static void expect_row(const struct row *row, const char *key)
{
	if (row->holds)
		expect_term(row->feature, key, row->holds, "ready");
	expect_term(row->feature, key, row->fails, "not-ready");
}

TEST(all_thirteen_operators_hold_and_fail)
{
	static const char *const rows[][2] = {
		{ "ID: {op: In, value: [a, rhel]}", "ID: {op: In, value: [RHEL, rh*]}" },
		{ "ID: {op: NotIn, value: [a]}", "ID: {op: NotIn, value: [a, rhel]}" },
		{ "ID: {op: InRegexp, value: [x, he]}", "ID: {op: InRegexp, value: ['^he']}" },
		{ "ID: {op: Exists}", "X: {op: Exists}" },
		{ "X: {op: DoesNotExist}", "ID: {op: DoesNotExist}" },
		{ "N: {op: Gt, value: [9]}", "N: {op: Gt, value: [10]}" },
		{ "N: {op: Ge, value: [10]}", "N: {op: Ge, value: [11]}" },
		{ "N: {op: Lt, value: [11]}", "N: {op: Lt, value: [10]}" },
		{ "N: {op: Le, value: [10]}", "N: {op: Le, value: [9]}" },
		{ "N: {op: GtLt, value: [9, 11]}", "N: {op: GtLt, value: [10, 11]}" },
		{ "N: {op: GtLt, value: [-1, 11]}", "N: {op: GtLt, value: [9, 10]}" },
		{ "N: {op: GeLe, value: [10, 11]}", "N: {op: GeLe, value: [11, 12]}" },
		{ "N: {op: GeLe, value: [9, 10]}", "N: {op: GeLe, value: [8, 9]}" },
		{ "T: {op: IsTrue}", "N: {op: IsTrue}" },
		{ "F: {op: IsFalse}", "T: {op: IsFalse}" },
		{ "ID: [rhel], N: ", "ID: rhel, X: " },
		{ NULL, "X: {op: NotIn, value: [a]}" },
		{ NULL, "X: {op: IsFalse}" },
		{ NULL, "ID: {op: Lt, value: [1]}" },
	};

	EACH(row, rows)
		expect_row(&(struct row){ "system.osrelease", (*row)[0], (*row)[1] },
			   "matchExpressions");
}

TEST(features_have_their_upstream_meanings)
{
	static const struct row rows[] = {
		{ "pci.device", "vendor: [10de], class: ['0302']",
		  "vendor: [10de], class: ['0200']" },
		{ "pci.device", "subsystem_vendor: ['1028']", "class: ['03']" },
		{ "pci.device", "sriov_totalvfs: {op: Gt, value: [0]}", "driver: {op: Exists}" },
		{ "usb.device", "vendor: [1111], class: [ff]", "vendor: [2222], class: [0e]" },
		{ "network.device", "speed: {op: Ge, value: [10000]}", "name: [lo]" },
		{ "storage.block", "rotational: ['1']", "name: [sda1]" },
		{ "network.virtual", "name: [lo]", "name: [eth0]" },
		{ "kernel.loadedmodule", "my_gpu: {op: Exists}", "inside: {op: Exists}" },
		{ "kernel.loadedmodule", "my-gpu: {op: DoesNotExist}", "my-gpu: {op: Exists}" },
		{ "kernel.enabledmodule", "vfio-pci: {op: Exists}", "vfio_pci: {op: Exists}" },
		{ "cpu.cpuid", "AVX2: {op: Exists}, AVX10_VERSION: {op: Ge, value: [1]}",
		  "AVX2: {op: In, value: ['']}" },
		{ "system.osrelease", "V: {op: Ge, value: ['1.5'], type: version}",
		  "V: {op: Ge, value: [v1.8], type: version}" },
		{ "kernel.enabledmodule", "inside: {op: Exists}",
		  "my_gpu: {op: NotIn, value: [a]}" },
		{ "kernel.version", "full: {op: Gt, value: ['5.4'], type: version}",
		  "full: {op: Gt, value: ['5.14.0'], type: version}" },
		{ "kernel.config", NULL, "X86: {op: DoesNotExist}" },
	};

	EACH(row, rows)
		expect_row(row, "matchExpressions");
}

TEST(match_name_looks_at_the_names_of_elements)
{
	static const struct row rows[] = {
		{ "kernel.loadedmodule", "op: In, value: [my_gpu]",
		  "op: In, value: [inside, my-gpu]" },
		{ "kernel.enabledmodule", "op: InRegexp, value: ['^vfio-pci$']",
		  "op: In, value: [vfio_pci]" },
		{ "kernel.loadedmodule", "op: InRegexp, value: ['^[a-z]+_gpu$']",
		  "op: InRegexp, value: ['^gpu']" },
		{ "system.osrelease", "op: InRegexp, value: ['^I']", "op: In, value: ['*']" },
		{ "pci.device", "op: In, value: [sriov_totalvfs]",
		  "op: In, value: [iommu_group/type]" },
	};

	EACH(row, rows)
		expect_row(row, "matchName");
}

TEST(labels_get_the_default_domain_and_values_from_features)
{
	expect_text(verdict_of(OBJECT " - {name: r, labels: {a: '@kernel.version.full', x.io/b: '',"
				      " c: '@system.osrelease.X'}}",
			       machine),
		    "ready: feature.node.kubernetes.io/a=5.14.0-284.el9 x.io/b=", "labels");
}

TEST(a_rule_reads_the_labels_and_vars_of_earlier_rules)
{
	static const char rules[] = OBJECT
		" - {name: a, vars: {v: 'true'}, labels: {l: 1}, matchAny: [\n"
		"     {matchFeatures: [{feature: kernel.loadedmodule, matchExpressions: {x: }}]},\n"
		"     {matchFeatures: [{feature: kernel.loadedmodule, matchExpressions: {y: "
		"}}]}]}\n"
		" - {name: b, labels: {x.io/b: '@rule.matched.l'},\n"
		"    matchFeatures: [{feature: rule.matched, matchExpressions: {v: {op: "
		"IsTrue}}}]}";

	expect_text(verdict_of(rules, "modules: {y: {state: live}}"), "ready: x.io/b=1",
		    "one holds");
	expect_part(verdict_of(rules, "modules: {}"), "not-ready: ", "none holds");
	expect_part(verdict_of(rules, "modulesError: denied"), "unknown: ", "unreadable");
}

TEST(what_is_not_supported_skips_the_rule_and_those_that_read_it)
{
	static const char *const rows[][2] = {
		{ "matchFeatures: [{feature: local.label}]", "it needs the feature local.label" },
		{ "matchFeatures: [{feature: kernel.version}], varsTemplate: '{{ sha1sum . }}'",
		  "its varsTemplate uses \"sha1sum\", which is not supported" },
		{ "labels: {a: '@local.label.x'}", "it needs @local.label.x" },
	};

	EACH(row, rows) {
		AUTO_FREE char *rules =
			xasprintf(OBJECT " - {name: a, vars: {v: 1}, %s}\n"
					 " - {name: b, matchFeatures: [{feature: rule.matched,"
					 " matchExpressions: {v: {op: DoesNotExist}}}]}",
				  (*row)[0]);
		AUTO_FREE char *warning =
			xasprintf("warning: f:5:4: rule \"a\" is skipped: %s", (*row)[1]);

		expect_part(problems_of(rules), warning, rules);
		expect_text(verdict_of(rules, machine),
			    "not-ready: it reads the output of rule \"a\", which is skipped",
			    rules);
	}
}

TEST(rule_matched_exists_only_after_an_earlier_rule_has_run)
{
	static const char reader[] = " - {name: b, labels: {b: c}, matchFeatures: [{feature: "
				     "rule.matched, matchExpressions: {v: {op: DoesNotExist}}}]}";
	AUTO_FREE char *first = xasprintf(OBJECT "%s", reader);
	AUTO_FREE char *second = xasprintf(OBJECT " - {name: a}\n%s", reader);

	expect_part(verdict_of(first, machine), "not-ready: ", "as the first rule");
	expect_text(verdict_of(second, machine), "ready: feature.node.kubernetes.io/b=c", "later");
}

TEST(a_key_is_dropped_by_itself_and_a_prefixed_one_outranks_a_bare_one)
{
	static const char *const rows[][2] = {
		{ "k: bare, feature.node.kubernetes.io/k: prefixed",
		  "feature.node.kubernetes.io/k=prefixed" },
		{ "node-role.kubernetes.io/a: b, x.io/a: 'not valid', x.io/good: b",
		  "x.io/good=b" },
		{ "profile.node.kubernetes.io/a: b", "profile.node.kubernetes.io/a=b" },
		{ "x.profile.node.kubernetes.io/a: b", "x.profile.node.kubernetes.io/a=b" },
	};

	EACH(row, rows) {
		AUTO_FREE char *rules = xasprintf(OBJECT " - {name: r, labels: {%s}}", (*row)[0]);
		AUTO_FREE char *expected = xasprintf("ready: %s", (*row)[1]);

		expect_text(verdict_of(rules, machine), expected, rules);
	}
}

TEST(what_can_never_match_gets_a_warning)
{
	static const char *const rows[][2] = {
		{ "kernel.loadedmodule, matchExpressions: {vfio-pci: {op: Exists}}",
		  "write vfio_pci" },
		{ "pci.device, matchExpressions: {driver: [nvidia]}",
		  "pci.device has no element \"driver\"" },
		{ "cpu.model, matchExpressions: {vendor: [Intel]}", "it has vendor_id, family" },
		{ "cpu.cpuid, matchExpressions: {AVX2: {op: IsTrue}}", "AVX2 has no value" },
	};

	EACH(row, rows) {
		AUTO_FREE char *rules =
			xasprintf(OBJECT " - {name: r, matchFeatures: [{feature: %s}]}", (*row)[0]);

		expect_part(problems_of(rules), (*row)[1], rules);
	}
}

TEST(an_expression_that_could_never_run_costs_only_its_rule)
{
	static const char *const rows[][2] = {
		{ "op: Exist", "unknown op \"Exist\"; did you mean \"Exists\"?" },
		{ "op: In", "In needs at least one value" },
		{ "op: IsTrue, value: [a]", "IsTrue takes no values" },
		{ "op: Gt, value: [1, 2]", "Gt takes one value" },
		{ "op: Gt, value: [1.5]", "Gt compares integers" },
		{ "op: GtLt, value: [2, 2]",
		  "the first value of GtLt must be less than the second" },
		{ "op: InRegexp, value: ['(']", "\"(\" is not a regular expression" },
	};

	EACH(row, rows) {
		AUTO_FREE char *rules = xasprintf(OBJECT " - {name: r, matchFeatures: [{feature: "
							 "kernel.version, matchName: {%s}}]}",
						  (*row)[0]);

		expect_part(problems_of(rules), (*row)[1], rules);
		expect_part(problems_of(rules), "warning: f:5:4: rule \"r\" is skipped", rules);
	}
}

TEST(a_list_is_unpacked_and_names_are_made_unique)
{
	CLEANUP(ruleset_clear)
	struct ruleset ruleset =
		rules_from("kind: List\nitems:\n"
			   "- &o {kind: NodeFeatureRule, apiVersion: nfd.openshift.io/v1alpha1,\n"
			   "      metadata: {name: z}, spec: {rules: [{name: r}]}}\n"
			   "- {<<: *o, metadata: {name: a}}\n"
			   "- {kind: Namespace}\n");

	assert_int_equal(ruleset.rules.count, 2);
	assert_string_equal(ruleset.rules.items[0].object, "a");
	assert_string_equal(ruleset.rules.items[1].name, "z/r");
}
