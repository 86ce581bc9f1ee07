{{- if include "driverlabel.enabled" . }}
{{- if and .Values.priorityQuota (include "driverlabel.isCritical" .) }}
# GKE admits a critical pod only in a namespace that has a quota for such pods.
apiVersion: v1
kind: ResourceQuota
metadata:
  {{- include "driverlabel.metadata" (list . "") | nindent 2 }}
  namespace: {{ .Release.Namespace }}
spec:
  hard:
    pods: 1M
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [{{ .Values.priorityClassName }}]}
{{- end }}
{{- end }}
