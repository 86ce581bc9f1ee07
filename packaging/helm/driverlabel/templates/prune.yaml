{{- /* Takes (list $ WEIGHT). Helm creates hooks after it has deleted all the rest, the agents' rights
included, so an agent that is still running cannot put a label back. */}}
{{- define "driverlabel.pruneMetadata" -}}
{{ include "driverlabel.metadata" (list (first .) "-prune") }}
annotations:
  helm.sh/hook: post-delete
  helm.sh/hook-weight: {{ last . | quote }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}

{{- if include "driverlabel.enabled" . }}
{{- if include "driverlabel.prunes" . }}
{{- $name := printf "%s-prune" (include "driverlabel.name" .) }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "driverlabel.pruneMetadata" (list . 0) | nindent 2 }}
  namespace: {{ .Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "driverlabel.pruneMetadata" (list . 0) | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, patch]
  - apiGroups: [""]
    resources: [nodes/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "driverlabel.pruneMetadata" (list . 1) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace }}}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "driverlabel.pruneMetadata" (list . 2) | nindent 2 }}
  namespace: {{ .Release.Namespace }}
spec:
  backoffLimit: 3
  activeDeadlineSeconds: {{ .Values.uninstall.deadlineSeconds | int }}
  ttlSecondsAfterFinished: 600
  template:
    metadata:
      labels:
        {{- include "driverlabel.labels" . | nindent 8 }}
        app.kubernetes.io/component: prune
    spec:
      serviceAccountName: {{ $name }}
      restartPolicy: Never
      enableServiceLinks: false
      dnsPolicy: Default
      {{- include "driverlabel.jobPlacement" . | nindent 6 }}
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: prune
          {{- include "driverlabel.image" . | nindent 10 }}
          # With no rules it removes just what each Node records as owned, which spares the
          # labels of skipped rules.
          args:
            - prune
            - --all-nodes
            - --no-builtin-rules
            {{- include "driverlabel.taintKeyFlag" . | nindent 12 }}
          env:
            - name: DRIVERLABEL_STALE
              valueFrom:
                configMapKeyRef:
                  name: {{ include "driverlabel.name" . }}-installed
                  key: pruneOnlyNodesSilentFor
                  optional: true
          resources:
            requests: {cpu: 5m, memory: 16Mi}
          {{- include "driverlabel.containerSecurity" . | nindent 10 }}
          terminationMessagePolicy: FallbackToLogsOnError
{{- end }}
{{- end }}
