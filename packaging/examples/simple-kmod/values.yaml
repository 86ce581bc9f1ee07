# Where the agents look for rules. With `rulesFromConfigMaps: true`, that is their own namespace.
rulesNamespace: driverlabel

# Report what the rule would do, and label nothing.
dryRun: false

# Any image that has sh, sleep, modprobe and rmmod. The module itself must be installed under the
# node's /lib/modules; a real driver's image would bring it, or build it.
image: busybox:1.37

nodeSelector:
  kubernetes.io/os: linux
