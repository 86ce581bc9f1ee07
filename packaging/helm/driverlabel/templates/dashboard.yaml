{{- if include "driverlabel.enabled" . }}
{{- if .Values.monitoring.dashboard }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "driverlabel.name" . }}-dashboard
  namespace: {{ .Release.Namespace }}
  labels:
    {{- /* Grafana's sidecar loads the ConfigMaps that have this label. */}}
    {{- $labels := dict "grafana_dashboard" "1" }}
    {{- merge (include "driverlabel.labels" . | fromYaml) .Values.monitoring.labels $labels | toYaml | nindent 4 }}
data:
  driverlabel.json: |
    {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
{{- end }}
