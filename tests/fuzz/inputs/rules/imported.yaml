apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeatureRule
metadata: {name: sample}
spec:
  rules:
    - name: first rule
      labels: {kernel: "@kernel.version.full"}
      vars: {seen: "true"}
      matchFeatures:
        - feature: kernel.version
          matchExpressions: {full: {op: GeLe, value: ["5.4", "7"], type: version}}
        - {feature: kernel.loadedmodule, matchName: {op: InRegexp, value: ["^a"]}}
    - name: second rule
      labels: {example.com/b: "true"}
      matchAny:
        - matchFeatures: [{feature: usb.device, matchExpressions: {class: [ff]}}]
        - matchFeatures: [{feature: rule.matched, matchExpressions: {seen: {op: IsTrue}}}]
    - name: third rule
      labelsTemplate: "{{ range .pci.device }}id-{{ .device }}=@kernel.version.major\n{{ end }}"
      varsTemplate: "count={{ len .pci.device }}"
      annotations: {note: text}
      extendedResources: {things: "@rule.matched.count"}
      taints: [{key: example.com/a, value: b, effect: NoSchedule}]
      matchFeatures: [{feature: pci.device, matchExpressions: {vendor: [10de]}}]
