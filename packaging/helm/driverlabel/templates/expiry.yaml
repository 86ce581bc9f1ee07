{{- if include "driverlabel.enabled" . }}
{{- if .Values.expiry.enabled }}
{{- if .Values.featuresFile.enabled }}
{{- fail "expiry needs the agents' heartbeat, and with featuresFile.enabled they do not contact the API server" }}
{{- end }}
{{- $name := printf "%s-expiry" (include "driverlabel.name" .) }}
{{- /* A CronJob's name may have 52 characters. */}}
{{- $cronJob := printf "%s-expiry" (include "driverlabel.name" . | trunc 45 | trimSuffix "-") }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "driverlabel.metadata" (list . "-expiry") | nindent 2 }}
  namespace: {{ .Release.Namespace }}
---
# A write to nodes/status can remove labels, and cannot change a taint.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "driverlabel.metadata" (list . "-expiry") | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [nodes/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "driverlabel.metadata" (list . "-expiry") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace }}}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ $cronJob }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "driverlabel.labels" . | nindent 4 }}
spec:
  schedule: {{ .Values.expiry.schedule | quote }}
  concurrencyPolicy: Forbid
  successfulJobsHistoryLimit: 1
  jobTemplate:
    spec:
      backoffLimit: 0
      # It may watch for one heartbeat. A Job that is stuck on a dead node must not bar the next.
      activeDeadlineSeconds: {{ include "driverlabel.heartbeat" . | include "driverlabel.seconds" | add 600 }}
      template:
        metadata:
          labels:
            {{- include "driverlabel.labels" . | nindent 12 }}
            app.kubernetes.io/component: expiry
        spec:
          serviceAccountName: {{ $name }}
          restartPolicy: Never
          enableServiceLinks: false
          dnsPolicy: Default
          {{- include "driverlabel.jobPlacement" . | nindent 10 }}
          securityContext:
            runAsNonRoot: true
            seccompProfile:
              type: RuntimeDefault
          containers:
            - name: expiry
              {{- include "driverlabel.image" . | nindent 14 }}
              args:
                - prune
                - --all-nodes
                - --stale={{ .Values.expiry.after }}
                - --max-stale={{ .Values.expiry.maxStale }}
                - --timeout=4m
              resources:
                requests: {cpu: 5m, memory: 32Mi}
              {{- include "driverlabel.containerSecurity" . | nindent 14 }}
              terminationMessagePolicy: FallbackToLogsOnError
{{- end }}
{{- end }}
