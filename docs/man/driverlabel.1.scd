driverlabel(1)

# NAME

driverlabel - keep a Kubernetes Node's labels true to its kernel's drivers

# SYNOPSIS

*driverlabel* _COMMAND_ [_FLAG_...] [_OPERAND_...]

# DESCRIPTION

*driverlabel* evaluates rules against the kernel's modules, devices and device
nodes, and labels this machine's Node with the rules that are ready. The rules
are described in *driverlabel-rules*(5).

It changes only the keys that its rules can publish, and those that it has
listed in the Node's annotations _driverlabel/owned-labels_ and
_driverlabel/state_.

# EXAMPLES

```
driverlabel probe                # which rules are ready here, and why not
driverlabel probe nvidia-gpu     # every check of one rule
driverlabel sync --dry-run       # what would change on this Node
driverlabel status nvidia-gpu    # the Nodes on which a rule is not ready
```

# COMMANDS

*probe* [_RULE_...]
	Evaluate the rules here, with no cluster. With names, show each check,
	what it expected and what it found, and exit 1 unless all are ready.

*facts*
	Print a recording of this machine, as JSON, for *probe --facts* and
	*check --facts*.

*sync*
	Make the Node match, once.

*run*
	Keep the Node matching until SIGTERM or SIGINT. The labels stay on exit.
	Rules are reloaded when their files change, and on SIGHUP.

*prune*
	Remove all that the agent has put on the Node. The labels of skipped rules
	stay. Stop the daemon first.

*check* [_PATH_...]
	Validate rule files; by default, those of *--rules*. It ends with how many
	imported rules run and how many are skipped.

*status* [_RULE_...]
	Count, for each rule, the Nodes on which it is ready, and list the agents
	that are missing, stale or have a broken rule file. With names, list the
	Nodes on which those rules are not ready, by cause, and exit 1 if there
	are any. It reads only the Nodes. As *kubectl-driverlabel*, the program is
	also a kubectl plugin.

# FLAGS

A _DURATION_ is written like 250ms, 90s, 5m or 1h30m. A switch can be turned off
with *=false*.

## For every command

*--rules* _PATH_
	A rule file, or a directory of .yaml, .yml and .json files. Repeatable.
	The default is /etc/driverlabel/rules.d, which need not exist.

*--no-builtin-rules*
	Leave out the rules that are compiled in.

*--host-root* _DIR_
	Where a container sees the host's files. It applies to the paths in
	rules, /lib/modules, modprobe.d, /boot and os-release, and not to /sys or
	/proc. A symbolic link cannot lead out of it, and a path that is not
	mounted there is unknown.

*--kubeconfig* _FILE_
	The default is the first of: the list in KUBECONFIG, the pod's service
	account, ~/.kube/config, and the kubelet's kubeconfig as kubeadm, k3s,
	RKE2, OpenShift or EKS places it.

*--context* _NAME_
	Use this context of the kubeconfig, not the current one.

*--node-name* _NAME_
	The default is the first of: NODE_NAME, the name in the kubelet's client
	certificate, the name that EKS gave the kubelet, and the host name.

*-v*, *--verbose*
	Log each request too.

*-h*, *--help*, *--version*
	Print help or the version, and exit.

## For probe, facts, sync and run

*--rules-namespace* _NAMESPACE_
	Also read the ConfigMaps in this namespace that have the label
	_driverlabel/rules=true_. Each of their keys is a rule file. *run* watches
	them.

## For facts

*--all*
	Also record what a rule that is written later may need: the kernel's facts,
	every subsystem, and the attributes that are safe to read.

## For probe

*-o*, *--output* _FORMAT_
	*table* (the default), *json*, or *labels* for key=value lines.

*--wait* _DURATION_
	Wait up to this long for the named rules to be ready.

*--facts* _FILE_
	Evaluate recorded facts, not this machine. *-* is standard input.

## For check

*--against* _OLD_
	List the label keys that the rules in _OLD_ publish and these do not, and
	exit 1 if there are any. Repeatable.

*--facts* _PATH_
	With *--against*, list the labels that each recorded machine would lose or
	gain. _PATH_ is a recording, or a directory of recordings named \*.json.
	The exit status is 1 if a machine would lose a label or its value, and 3
	if a recording lacks the facts to tell.

*--strict*
	Exit 2 if there is a warning.

*-o*, *--output* _FORMAT_
	*table* (the default) or *json*.

## For status

*-l*, *--selector* _SELECTOR_
	Read only the Nodes with these labels, written as for kubectl. The flag
	*--node-name* selects one Node.

*-o*, *--output* _FORMAT_
	*table* (the default) or *json*.

*--timeout* _DURATION_
	Give up on the list of Nodes after this long. The default is 30s.

## For prune --all-nodes

*--stale* _DURATION_
	Act only on Nodes whose agent ran with *--heartbeat* and has been silent
	for this long. The command first watches such Nodes for one more heartbeat
	and 15 seconds. It then removes their labels, sets their DriversReady
	condition to Unknown, and leaves their taints as they are.

*--max-stale* _N_|_N_%
	Change nothing, and exit 1, if more Nodes than this are stale. The default
	is 10% of the Nodes that have a heartbeat, and at least one Node.

## For sync, prune and run

*--dry-run*
	For *sync* and *prune*: print the changes, and exit 1 if there are any.

*--force*
	For *sync*: write the Node although it seems to be another machine. Without
	it, *sync* exits 2 when the Node reports another boot ID than this
	machine's, unless its system UUID or machine ID shows that it is the same.

*--all-nodes*
	For *prune*: every Node. It needs a credential that may list and patch
	them.

*--taint*
	For *sync* and *run*: keep _driverlabel/not-ready:NoSchedule_ on the Node
	while a required rule is not ready. A kubelet's credential may not. Without
	this flag, a taint that the agent added earlier is lifted.

*--taint-key* _KEY_
	Use this key for that taint. When the key changes, the agent adds the new
	taint and then lifts the old one.

*--publish* _KINDS_
	For *sync* and *run*: also publish these outputs of imported rules, separated
	by commas: _annotations_, _taints_, _extendedResources_. The outputs of a
	kind that is no longer named are removed.

*--timeout* _DURATION_
	Give up on syncing or pruning one Node after this long. The default is
	30s. For *run*, it limits only *--prune-on-exit*.

## For run

*--listen* _HOST_:_PORT_
	Serve /healthz, /readyz and /metrics, with no authentication. An empty
	host means every address.

*--prune-on-exit*
	Prune when stopped. Every restart then takes the labels away for a while.

*--features-file* _PATH_
	Write the labels to a file for Node Feature Discovery, and contact no
	cluster.

*--staged-rules*
	Answer /readyz with a failure while a rule that has changed since the last
	agent ran costs the Node a label, or taints it. This stops a rollout.

*--accept-loss* _RULES_
	Let these changed rules pass, separated by commas. _RULE@DIGEST_, as the
	agent logs it, accepts one version of a rule, and _RULE_ accepts any.

*--heartbeat* _DURATION_
	Refresh the DriversReady condition this often, even if no rule is required.
	The default is never.

*--resync* _DURATION_
	Scan everything this often, in case an event was never sent. The Node
	is read again at least as often, in case the API server's cache is stale.
	The default is 10m; 0 is never.

*--grace* _DURATION_
	Keep a rule's labels this long while its facts cannot be read, or while its
	file is broken and has no last good version. The default is 2m.

*--hold-down* _DURATION_
	A driver that leaves more than three times in quick succession gets its
	labels back up to this long after it last left. One that leaves less often
	than this is never held back. The default is 3s; 0 turns this off. Labels
	always leave at once.

# ENVIRONMENT

*DRIVERLABEL\_*\*
	Each flag has a variable, such as DRIVERLABEL_NODE_NAME for
	*--node-name*. The flag wins. Paths are separated by colons, switches
	take true or false, and an empty variable counts as unset.

*KUBECONFIG*, *NODE_NAME*
	See *--kubeconfig* and *--node-name*.

*HTTPS_PROXY*, *NO_PROXY*
	Apply to a kubeconfig that has no proxy-url, unless its server is this
	machine. They are read as kubectl reads them, so NO_PROXY may hold
	domains, wildcards, networks and ports, and ALL_PROXY is ignored. They do
	not apply to a pod's service account.

*NO_COLOR*
	Turns off the colour that *probe* uses on a terminal.

# EXIT STATUS

*0*
	Yes, or done.

*1*
	No: a rule is not ready, the Node differs, or a key would be dropped.

*2*
	Bad usage or bad rules. Nothing was written.

*3*
	The cluster or a probe failed.

# FILES

/etc/driverlabel/rules.d
	Your rules.

/etc/driverlabel/driverlabel.env
	Variables for driverlabel.service.

/var/lib/driverlabel
	Where that service keeps its last good rules.

# SEE ALSO

*driverlabel-rules*(5)
