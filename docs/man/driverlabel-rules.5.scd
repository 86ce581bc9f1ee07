driverlabel-rules(5)

# NAME

driverlabel-rules - when a driver counts as ready, and the labels that follow

# SYNOPSIS

/etc/driverlabel/rules.d/\*.yaml

# DESCRIPTION

A rule says when a capability of a machine is ready. A rule file is YAML or
JSON, and *driverlabel check* reports each mistake in it with its line and
column.

```
requiredRules: [nvidia-gpu]
rules:
  - name: training
    when:
      devices: {subsystem: pci, vendor: 10de, class: "03"}
    needs: [rdma]
    modules:
      - {name: nvidia, version: ">=535.104"}
    devices:
      - {subsystem: pci, driver: nvidia, healthy: true, min: 2}
    paths: [/dev/nvidiactl]
    labels:
      example.com/accelerated: "true"
```

A rule is ready when all of its checks hold. It then publishes
_driverlabel/NAME=Ready_ and its *labels*. It also publishes
_driverlabel/NAME.version_ if its first module reports a running version, and
_driverlabel/NAME.count_ for its first device check. A rule that is not ready
publishes nothing.

Values are text, exactly as typed: 0010, no and 535.10 are never turned into
anything else. One value can stand where a list is expected.

A rule replaces the built-in one of the same name, and *driverlabel probe* lists
those. A file may also hold Node Feature Discovery's NodeFeatureRule objects.

# A FILE

*rules*
	A list of rules.

*labels*
	Labels that each rule of this document publishes too.

*nodeSelector*
	A Kubernetes label selector, with *matchLabels* and *matchExpressions*.
	The rules of this document apply only to a Node that it matches.

*requiredRules*
	Names of rules, from any file or built in, that are made required.

*skippedRules*
	Names of rules, from any file or built in, whose labels are left as they
	are. The Node shows _driverlabel/NAME.managed=false_. The Node's
	annotation _driverlabel/skip_ does the same, with names or \*.

# A RULE

*name*
	Up to 55 letters, digits, dashes, underscores and dots.

*modules*, *devices*, *paths*, *kernel*
	The checks, which are described below. A rule must have at least one
	check, and *anyOf* and *needs* count as checks.

*anyOf*
	A list of branches, each with checks of its own. One branch must hold.

*needs*
	Names of rules whose checks must hold, even if those rules are skipped,
	not selected or a dry run. An unknown name or a cycle is an error.

*when*
	Checks that say whether the rule concerns this machine. If they do not
	hold, the rule is not ready and is not required. Once they have held, they
	hold until the next boot or until they are edited.

*labels*
	More labels. A value written as {*attribute*: _PATH_} is read from the
	devices that match the first device check, if they agree. Keys under
	kubernetes.io and k8s.io are refused, except those under
	feature.node.kubernetes.io. A key that several rules publish stays while
	any of them is ready.

*required*
	If true, the rule feeds the Node's DriversReady condition and the taint.

*dryRun*
	If true, the rule is evaluated and reported, but it publishes nothing and
	is not required.

*nodeSelector*
	As for a file. If both have one, both must match.

# A MODULE CHECK

This is a name alone, or a mapping. The module must be loaded or built in.

*name*
	The module's name. Dashes and underscores are the same.

*loaded*
	If false, the module must be absent.

*version*
	The running version, such as "535.104.05", "535.\*" or ">=535, <560".

*parameters*
	From a parameter's name to the value that it must have. See *VALUES*.

*loadable*
	The module is loaded or built in, or it is installed for this kernel and
	not barred from loading. With this key alone, it need not be loaded.

*outOfTree*
	The running module was built outside the kernel's own tree.

*matchesDisk*
	What runs is what *modprobe*(8) would load now. The rule is unknown if the
	two cannot be compared.

# A DEVICE CHECK

One device must meet every key. A class device, such as a network interface, has
the IDs and the drivers of the hardware behind it. A USB device has the classes
and the drivers of its interfaces. The keys from *vendor* to *driver* take one
value or a list of choices.

*subsystem*
	A name from /sys/bus or /sys/class. It is required.

*vendor*, *device*
	Hexadecimal IDs, with or without 0x.

*class*
	The first 2, 4 or 6 hexadecimal digits of the class code.

*name*, *devtype*
	Globs for the kernel's name and type of the device.

*sriov*
	pf, vf or none.

*driver*
	A glob for the bound driver.

*attributes*
	From a path in the device's sysfs directory to the value that it must
	have. See *VALUES*. The path may be a glob, and globs that share a
	directory must hold in the same one.

*healthy*
	If true, the kernel must show no sign that the device has failed, such as
	its having fallen off the bus.

*min*, *max*
	How many devices must match at least, and may match at most. *min* is 1 by
	default, and it may be 0 only beside *max*.

*all*
	If true, every device that the keys from *subsystem* to *sriov* select must
	meet the other keys, in each directory that a glob finds.

# A PATH CHECK

This is an absolute path or a glob that must exist under *--host-root*, or a
mapping with these keys.

*path*
	The path or glob.

*maxAge*
	The file must have been modified this recently, such as 90s or 10m.

# THE KERNEL CHECK

*version*
	The kernel's release, written as for a module.

*cmdline*
	Globs, of which each must match a word of the kernel's command line.

*config*
	From an option, without CONFIG\_, to a value or a list of choices. An
	option that is not set has the value n.

# VALUES

The value of a parameter or an attribute is a glob, a comparison, or a list of
those of which one must hold. A comparison such as ">=400" or ">=1, <5" uses the
number or dotted version that the value starts with.

# FILES

_/usr/share/driverlabel/rules.schema.json_
	A JSON Schema of this format, for editors.

# SEE ALSO

*driverlabel*(1). The project's documentation has the built-in rules, a cookbook
and the limits.
