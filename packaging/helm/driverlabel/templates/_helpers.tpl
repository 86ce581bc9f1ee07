{{- define "driverlabel.name" -}}
{{- ternary .Release.Name (printf "%s-driverlabel" .Release.Name) (contains "driverlabel" .Release.Name) | trunc 50 | trimSuffix "-" -}}
{{- end }}

{{- define "driverlabel.labels" -}}
app.kubernetes.io/name: driverlabel
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "driverlabel.agentLabels" -}}
{{ include "driverlabel.labels" . }}
app.kubernetes.io/component: agent
{{- end }}

{{/* The name and labels of an object. Takes (list $ NAME-SUFFIX). */}}
{{- define "driverlabel.metadata" -}}
name: {{ include "driverlabel.name" (first .) }}{{ last . }}
labels:
  {{- include "driverlabel.labels" (first .) | nindent 2 }}
{{- end }}

{{- define "driverlabel.image" -}}
{{- if .Values.image.digest -}}
image: {{ printf "%s@%s" .Values.image.repository .Values.image.digest | quote }}
{{- else -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
{{- end }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}

{{- define "driverlabel.containerSecurity" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
{{- end }}

{{/* The named values that are not empty, as fields of a pod. Takes (list $ NAME...). */}}
{{- define "driverlabel.podFields" -}}
{{- range $field := rest . }}
{{- with get (first $).Values $field }}
{{ dict $field . | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{- define "driverlabel.isCritical" -}}
{{- if has .Values.priorityClassName (list "system-node-critical" "system-cluster-critical") }}true{{ end }}
{{- end }}

{{- define "driverlabel.prunes" -}}
{{- if not (or .Values.uninstall.keepLabels .Values.featuresFile.enabled) }}true{{ end }}
{{- end }}

{{/* The --taint-key flag as a list item, unless the key is the agent's default. */}}
{{- define "driverlabel.taintKeyFlag" -}}
{{- if ne .Values.taintKey "driverlabel/not-ready" -}}
- --taint-key={{ .Values.taintKey }}
{{- end }}
{{- end }}

{{/*
Where a Job may run. It needs one live node, so it takes only those of the agents' tolerations that
name a key, and none for the taints with which Kubernetes marks a node in trouble. If its node turns
out to be dead, the pod is replaced at once, without waiting for that node's kubelet. It has no
critical class, because Helm has deleted the quota by the time that a hook runs.
*/}}
{{- define "driverlabel.jobPlacement" -}}
{{- $tolerations := list }}
{{- range uniq (list "driverlabel/not-ready" .Values.taintKey "CriticalAddonsOnly" "node-role.kubernetes.io/control-plane" "node-role.kubernetes.io/master") }}
{{- $tolerations = append $tolerations (dict "key" . "operator" "Exists") }}
{{- end }}
{{- range .Values.tolerations }}
{{- if and .key (not (hasPrefix "node.kubernetes.io/" (toString .key))) }}
{{- $tolerations = append $tolerations . }}
{{- end }}
{{- end }}
{{- range list "not-ready" "unreachable" }}
{{- $tolerations = append $tolerations (dict "key" (printf "node.kubernetes.io/%s" .) "operator" "Exists" "effect" "NoExecute" "tolerationSeconds" 0) }}
{{- end }}
{{- dict "tolerations" $tolerations "terminationGracePeriodSeconds" 0 | toYaml }}
{{- include "driverlabel.podFields" (list . "imagePullSecrets" "nodeSelector") }}
{{- if not (include "driverlabel.isCritical" .) }}
{{- include "driverlabel.podFields" (list . "priorityClassName") }}
{{- end }}
{{- end }}

{{- define "driverlabel.updateStrategy" -}}
{{- $strategy := deepCopy (.Values.updateStrategy | default dict) }}
{{- if ne ($strategy.type | default "") "OnDelete" }}
{{- include "driverlabel.fill" (list $strategy (dict "rollingUpdate" (dict "maxUnavailable" .Values.maxUnavailable))) }}
{{- if not (has (toString ($strategy.rollingUpdate.maxSurge | default 0)) (list "0" "0%")) }}
{{- fail "updateStrategy: maxSurge must be 0, because two agents must not share a node" }}
{{- end }}
{{- end }}
{{- toYaml $strategy }}
{{- end }}

{{- define "driverlabel.openshift" -}}
{{- if .Capabilities.APIVersions.Has "security.openshift.io/v1" }}true{{ end -}}
{{- end }}

{{/* The newest API version that has MutatingAdmissionPolicy here, or nothing. */}}
{{- define "driverlabel.mutatingPolicyVersion" -}}
{{- $served := "" }}
{{- range list "v1alpha1" "v1beta1" "v1" }}
{{- if $.Capabilities.APIVersions.Has (printf "admissionregistration.k8s.io/%s/MutatingAdmissionPolicy" .) }}
{{- $served = printf "admissionregistration.k8s.io/%s" . }}
{{- end }}
{{- end }}
{{- $served }}
{{- end }}

{{- define "driverlabel.monitoringMetadata" -}}
name: {{ include "driverlabel.name" . }}
namespace: {{ .Release.Namespace }}
labels:
  {{- merge (include "driverlabel.labels" . | fromYaml) (.Values.monitoring.labels | default dict) | toYaml | nindent 2 }}
{{- end }}
