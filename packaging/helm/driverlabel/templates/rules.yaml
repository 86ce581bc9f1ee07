{{- if and (include "driverlabel.enabled" .) (not (include "driverlabel.stagesRules" .)) }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "driverlabel.metadata" (list . "-rules") | nindent 2 }}
  namespace: {{ .Release.Namespace }}
data:
  {{- toYaml (.Values.rules | default dict) | nindent 2 }}
{{- end }}
