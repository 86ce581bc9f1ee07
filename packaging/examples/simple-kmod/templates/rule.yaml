apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name | quote }}
  namespace: {{ .Values.rulesNamespace | quote }}
  labels:
    driverlabel/rules: "true"
data:
  simple-kmod.yaml: |
    rules:
      - name: example-driver
        dryRun: {{ .Values.dryRun }}
        modules: [simple-kmod]
