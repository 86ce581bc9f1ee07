apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeatureRule
metadata: {name: vendor}
spec:
  rules:
    - name: card
      vars: {has-card: "true"}
      labels: {card: "true"}
      matchFeatures:
        - {feature: pci.device, matchExpressions: {device: {op: In, value: [100e]}}}
        - {feature: kernel.config, matchExpressions: {MODULES: {op: In, value: ["y"]}}}
    - name: driven card
      labels: {example.com/driven: "true"}
      matchFeatures:
        - {feature: rule.matched, matchExpressions: {has-card: {op: IsTrue}}}
        - {feature: kernel.loadedmodule, matchExpressions: {e1000: {op: Exists}}}
