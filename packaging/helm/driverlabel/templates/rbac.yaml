{{- if include "driverlabel.enabled" . }}
{{- $name := include "driverlabel.name" . -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "driverlabel.metadata" (list . "") | nindent 2 }}
  namespace: {{ .Release.Namespace }}
{{- if not .Values.featuresFile.enabled }}
---
# RBAC cannot say "its own Node". The admission policies narrow these rights.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "driverlabel.metadata" (list . "") | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, watch, patch]
  - apiGroups: [""]
    resources: [nodes/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "driverlabel.metadata" (list . "") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace }}}
---
# Events about a Node live in the namespace "default".
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "driverlabel.metadata" (list . "-events") | nindent 2 }}
  namespace: default
rules:
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "driverlabel.metadata" (list . "-events") | nindent 2 }}
  namespace: default
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-events}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace }}}
{{- with include "driverlabel.rulesNamespace" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "driverlabel.metadata" (list $ "-rules") | nindent 2 }}
  namespace: {{ . | quote }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "driverlabel.metadata" (list $ "-rules") | nindent 2 }}
  namespace: {{ . | quote }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-rules}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ $.Release.Namespace }}}
{{- end }}
{{- end }}
{{- end }}
