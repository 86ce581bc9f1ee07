{{/*
Whether the rules travel in the pod's template. They go into its annotations, because Helm would
delete a ConfigMap that old pods still need. Annotations have room for only so much.
*/}}
{{- define "driverlabel.stagesRules" -}}
{{- if and .Values.stagedRules (le (len (toJson .Values.rules)) 131072) }}true{{ end }}
{{- end }}

{{/* The pod's annotations that hold the rule files. A file's name can be too long for a key. */}}
{{- define "driverlabel.ruleAnnotations" -}}
{{- $annotations := dict }}
{{- if include "driverlabel.stagesRules" . }}
{{- range $index, $file := keys (.Values.rules | default dict) | sortAlpha }}
{{- $_ := set $annotations (printf "driverlabel/rule-file-%d" $index) (get $.Values.rules $file) }}
{{- end }}
{{- end }}
{{- toJson $annotations }}
{{- end }}

{{- define "driverlabel.rulesVolume" -}}
{{- if include "driverlabel.stagesRules" . -}}
downwardAPI:
  items:
    {{- range $index, $file := keys (.Values.rules | default dict) | sortAlpha }}
    - path: {{ $file | quote }}
      fieldRef:
        fieldPath: metadata.annotations['driverlabel/rule-file-{{ $index }}']
    {{- else }} []
    {{- end }}
{{- else -}}
configMap:
  name: {{ include "driverlabel.name" . }}-rules
{{- end }}
{{- end }}

{{/* The namespace whose ConfigMaps hold more rules, or nothing. */}}
{{- define "driverlabel.rulesNamespace" -}}
{{- with .Values.rulesFromConfigMaps }}{{ ternary . $.Release.Namespace (kindIs "string" .) }}{{ end }}
{{- end }}
