{{- if include "driverlabel.enabled" . }}
{{- if .Values.monitoring.alerts }}
{{- $name := include "driverlabel.name" . }}
{{- $job := printf "job=%q" $name }}
{{- $node := "{{ $labels.node }}" }}
{{- $rule := "{{ $labels.rule }}" -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "driverlabel.monitoringMetadata" . | nindent 2 }}
spec:
  groups:
    - name: driverlabel
      # Everything is by node, so that an alert outlives the replacement of a pod.
      rules:
        - alert: DriverlabelDriverLost
          expr: >-
            max by (node, rule) (driverlabel_rule_state{ {{- $job }}, state=~"not-ready|unknown"}) == 1
            and max by (node, rule) (max_over_time(driverlabel_rule_state{ {{- $job }}, state="ready"}[1d])) == 1
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: A driver that was ready within the last day is not any more.
            description: Run `driverlabel probe {{ $rule }}` on {{ $node }} for the cause.
        - alert: DriverlabelRequiredDriverMissing
          expr: >-
            max by (node, rule) (driverlabel_rule_state{ {{- $job }}, state=~"not-ready|unknown"}) == 1
            and max by (node, rule) (driverlabel_rule_required{ {{- $job -}} }) == 1
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: A required driver is not ready.
            description: Run `driverlabel probe {{ $rule }}` on {{ $node }} for the cause.
        - alert: DriverlabelAgentStuck
          expr: max by (node) (driverlabel_in_sync{ {{- $job -}} }) == 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: An agent cannot make its Node match the kernel.
            description: The labels of {{ $node }} may be wrong. The agent's log says why.
        - alert: DriverlabelRulesInvalid
          expr: max by (node) (driverlabel_rules_valid{ {{- $job -}} }) == 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: An agent has a rule file that it cannot load.
            description: The agent's log on {{ $node }} names the file and line.
        - alert: DriverlabelAgentDown
          expr: max by (node) (up{ {{- $job -}} }) == 0
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: An agent does not answer.
            description: Nothing removes the labels of {{ $node }} if a driver goes.
        # A pod that never started is no scrape target. kube-state-metrics knows of it.
        - alert: DriverlabelAgentsMissing
          expr: >-
            absent(up{ {{- $job -}} })
            or sum(kube_daemonset_status_desired_number_scheduled{namespace="{{ .Release.Namespace }}", daemonset="{{ $name }}"})
            > count(up{ {{- $job -}} })
          for: 15m
          labels: {severity: critical}
          annotations:
            summary: Some nodes have no agent.
            description: Their labels are not kept true. Look at the DaemonSet {{ .Release.Namespace }}/{{ $name }}.
{{- end }}
{{- end }}
