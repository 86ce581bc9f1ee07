{{- if include "driverlabel.enabled" . }}
{{- if and .Values.expiry.enabled .Values.admission.confine }}
{{- $name := printf "%s-expiry" (include "driverlabel.name" .) }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "driverlabel.metadata" (list . "-expiry") | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [nodes, nodes/status]
  matchConditions:
    - name: is-the-cronjob
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ $name }}'
  variables:
    - name: labels
      expression: object.metadata.?labels.orValue({})
    - name: oldLabels
      expression: oldObject.metadata.?labels.orValue({})
    - name: annotations
      expression: object.metadata.?annotations.orValue({})
    - name: oldAnnotations
      expression: oldObject.metadata.?annotations.orValue({})
    - name: owned
      expression: variables.annotations[?'driverlabel/owned-labels'].orValue('').split(',')
    - name: oldOwned
      expression: variables.oldAnnotations[?'driverlabel/owned-labels'].orValue('').split(',')
    - name: conditions
      expression: object.status.?conditions.orValue([])
    - name: oldConditions
      expression: oldObject.status.?conditions.orValue([])
  validations:
    - expression: variables.labels.all(k, variables.oldLabels[?k] == variables.labels[?k])
      reason: Forbidden
      message: driverlabel's expiry may not set a label
    - expression: >-
        variables.oldLabels.all(k, k in variables.labels ||
        k in variables.oldOwned && !{{ include "driverlabel.reservedKey" . }})
      reason: Forbidden
      message: driverlabel's expiry may remove only the labels that the agent owns
    - expression: >-
        (variables.annotations.filter(k, variables.oldAnnotations[?k] != variables.annotations[?k])
        + variables.oldAnnotations.filter(k, !(k in variables.annotations)))
        .all(k, k == 'driverlabel/owned-labels')
        && variables.owned.all(k, k == '' || k in variables.oldOwned)
      reason: Forbidden
      message: driverlabel's expiry may change no annotation, except to shorten driverlabel/owned-labels
    - expression: >-
        variables.conditions.filter(c, c.type != 'DriversReady') ==
        variables.oldConditions.filter(c, c.type != 'DriversReady')
        && variables.oldConditions.exists(c, c.type == 'DriversReady')
        && variables.conditions.filter(c, c.type == 'DriversReady').map(c, c.status) == ['Unknown']
      reason: Forbidden
      message: driverlabel's expiry must set the condition DriversReady to Unknown, and no other
    {{- range $part, $fields := dict "metadata" "'labels', 'annotations', 'managedFields'" "spec" "" "status" "'conditions'" }}
    - expression: >-
        ({{ include "driverlabel.changedFields" $part | indent 8 | trim }})
        .all(f, f in [{{ $fields }}])
      reason: Forbidden
      message: driverlabel's expiry may not change this part of a Node's {{ $part }}
    {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "driverlabel.metadata" (list . "-expiry") | nindent 2 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
{{- end }}
