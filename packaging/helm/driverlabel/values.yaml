# Set it to false to render nothing, as when this chart is a dependency of another.
enabled: true

# No image is published. Build one with `make image`, push it, and name it here.
image:
  repository: localhost/driverlabel
  tag: ""      # default: the chart's appVersion
  digest: ""   # sha256:...; wins over the tag
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Rule files, by name. Each is text, so that Helm cannot turn 535.10 or 0010 into another
# number.
#
#   rules:
#     gpu.yaml: |
#       rules:
#         - name: gpu
#           modules: [nvidia]
rules: {}
builtinRules: true
# Roll a change of the rules out pod by pod, and stop if it is broken or costs a Node a label.
# With false, every agent reloads the rules at once, without a restart.
stagedRules: true
# The changed rules whose loss of labels is intended, as the agent names them: [gpu@1a2b3c]
acceptLoss: []
# Also read the ConfigMaps that have the label driverlabel/rules=true. Give true for those in the
# release's namespace, or the name of another.
rulesFromConfigMaps: false
# What NodeFeatureRules may give besides labels: annotations, taints and extendedResources.
publish: []

# Keep a NoSchedule taint on a Node while a required rule is not ready.
taint: false
# For cluster-autoscaler: startup-taint.cluster-autoscaler.kubernetes.io/drivers
taintKey: driverlabel/not-ready
# Durations such as 90s or 5m. Empty means the agent's default.
heartbeat: ""   # refresh the DriversReady condition this often; default never
resync: ""      # rescan this often without an event
grace: ""       # keep the labels of a rule whose probe fails for this long
holdDown: ""    # delay the return of a flapping driver by this much
verbose: false
# More flags for `driverlabel run`, and more entries for the container's `env`.
extraArgs: []
extraEnv: []

# Hand the labels to Node Feature Discovery in a file. The agent then gets no credential.
featuresFile:
  enabled: false
  directory: /etc/kubernetes/node-feature-discovery/features.d

admission:
  # Let each agent change only its own Node, and only its own keys. Needs Kubernetes 1.30.
  confine: true
  # Label keys that rules may publish besides driverlabel/*. A trailing * makes a prefix.
  #   allowedLabels: [example.com/accelerated, feature.node.kubernetes.io/*]
  allowedLabels: []
  # The same for the keys of the kinds that `publish` turns on.
  allowedAnnotations: []
  allowedTaints: []
  allowedResources: []
  # Remove the labels in the write that reports a new boot, on clusters that serve
  # MutatingAdmissionPolicy.
  clearOnReboot: true

uninstall:
  # Leave the labels, the condition and the taint on the Nodes.
  keepLabels: false
  # The pruning Job gives up after this long. Keep it below `helm uninstall --timeout`, 5m by default.
  deadlineSeconds: 240
  # Has no effect: the agents lose their rights before the Job starts, so it need not wait for them.
  waitForAgents: true

# A CronJob that removes the labels of Nodes whose agent has died.
expiry:
  enabled: false
  # How long a heartbeat must have stopped. Unless `heartbeat` is set, it is a third of this.
  after: 15m
  # If more Nodes than this look dead, the Job fails and changes nothing. A number or a percentage.
  maxStale: 10%
  schedule: "*/5 * * * *"

# Network and InfiniBand devices are visible only in the host's network namespace.
hostNetwork: true
# Serves /healthz, /readyz and /metrics. With hostNetwork it must be free on every node.
port: 9847

# The host's files that rules can see, read-only. Modules and devices need no mount.
hostPaths:
  - path: /dev
  - path: /lib/modules
# Mounted as well when a rule may read the operating system's release or the kernel's configuration:
# with NodeFeatureRules, a `config` check, or rulesFromConfigMaps.
systemHostPaths:
  - {path: /etc/os-release, type: File}
  - {path: /boot}
  - {path: /lib}
  - {path: /usr/lib}
  - {path: /sys}
# More of them, for your own `paths` checks. `type` is a hostPath type. With `mountPropagation:
# HostToContainer` the agent follows mounts below the path. `source` mounts another of the host's
# paths in its place.
#   extraHostPaths:
#     - {path: /run/nvidia, type: DirectoryOrCreate, mountPropagation: HostToContainer}
extraHostPaths: []

# The first two need the Prometheus Operator. `labels` are for its selectors.
monitoring:
  podMonitor: false
  alerts: false
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard: false
  interval: 60s
  labels: {}

# For nodes that enforce SELinux, such as {type: spc_t}. On OpenShift these go into the
# SecurityContextConstraints, whose type is otherwise openshift.seLinuxType.
seLinuxOptions: {}
openshift:
  seLinuxType: spc_t

nodeSelector:
  kubernetes.io/os: linux
affinity: {}
tolerations:
  - operator: Exists
priorityClassName: system-node-critical
# Bring a ResourceQuota for a critical class, without which GKE creates no pod.
priorityQuota: true
resources:
  requests:
    cpu: 5m
    memory: 16Mi
  limits:
    memory: 128Mi
# Two agents must not share a node, so there is no surge.
maxUnavailable: 10%
# The DaemonSet's, such as {type: OnDelete}. The default is a rolling update.
updateStrategy: {}
podLabels: {}
podAnnotations: {}
