labels: {example.com/managed: "true"}
skippedRules: [held]
rules:
  - name: kmod
    required: true
    modules:
      - {name: simple-kmod, version: ">=1.2, <2", parameters: {level: 0}}
      - {name: nouveau, loaded: false}
    labels: {example.com/kmod: "yes"}
  - name: nic
    nodeSelector:
      matchExpressions: [{key: pool, operator: NotIn, values: [none]}]
    devices:
      - {subsystem: pci, vendor: 0x8086, device: [100E, 100f], class: "02", driver: e1000, min: 1}
      - {subsystem: net, name: eth*, attributes: {mtu: 1500}}
  - name: either
    anyOf:
      - paths: [/dev/no-such-*]
      - modules: [simple_kmod]
        paths: [/dev/nul?]
  - name: missing
    required: true
    modules: [no-such-driver]
  - name: held
    modules: [no-such-driver]
