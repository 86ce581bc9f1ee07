{{/* A duration such as 1h30m in whole seconds. */}}
{{- define "driverlabel.seconds" -}}
{{- $units := dict "ms" 1 "s" 1000 "m" 60000 "h" 3600000 }}
{{- $total := 0 }}
{{- range regexFindAll "[0-9]+[a-z]+" . -1 }}
{{- $total = add $total (mul (regexFind "[0-9]+" . | atoi) (get $units (regexFind "[a-z]+" .))) }}
{{- end }}
{{- div $total 1000 }}
{{- end }}

{{/* The agents' --heartbeat, or nothing. With expiry, an agent may miss a beat and keep its labels. */}}
{{- define "driverlabel.heartbeat" -}}
{{- if not .Values.expiry.enabled }}
{{- .Values.heartbeat }}
{{- else }}
{{- $after := include "driverlabel.seconds" .Values.expiry.after | int }}
{{- $heartbeat := .Values.heartbeat | default (printf "%ds" (div $after 3)) }}
{{- $interval := include "driverlabel.seconds" $heartbeat | int }}
{{- if or (lt $interval 1) (gt (mul 2 $interval) $after) }}
{{- fail (printf "expiry.after (%s) must be at least twice the heartbeat (%s), which must be at least 1s" .Values.expiry.after $heartbeat) }}
{{- end }}
{{- $heartbeat }}
{{- end }}
{{- end }}
