{{- /* CEL: the fields of PART that a write changes. Takes PART: metadata, spec or status. */}}
{{- define "driverlabel.changedFields" -}}
dyn(object.{{ . }}).filter(f, !(f in dyn(oldObject.{{ . }})) || dyn(oldObject.{{ . }})[f] != dyn(object.{{ . }})[f])
+ dyn(oldObject.{{ . }}).filter(f, !(f in dyn(object.{{ . }})))
{{- end }}

{{- /* What both policies start with: whom they apply to, and which node the token is from. */}}
{{- define "driverlabel.agentOnly" -}}
failurePolicy: Fail
matchConditions:
  - name: is-the-agent
    expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ include "driverlabel.name" . }}'
variables:
  - name: ownNode
    expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')
{{- end }}

{{- if include "driverlabel.enabled" . }}
{{- if and .Values.admission.confine (not .Values.featuresFile.enabled) }}
{{- if semverCompare "<1.30.0-0" .Capabilities.KubeVersion.Version }}
{{- fail "confining the agent needs Kubernetes 1.30; set admission.confine=false to let its token change any Node" }}
{{- end }}
{{- $keys := list }}
{{- $prefixes := list "driverlabel/" }}
{{- range .Values.admission.allowedLabels }}
{{- if and (regexMatch "^([^/]*[.])?(kubernetes|k8s)[.]io/" .) (not (regexMatch "^([^/]*[.])?feature[.]node[.]kubernetes[.]io/" .)) }}
{{- fail (printf "admission.allowedLabels: %s belongs to Kubernetes; only feature.node.kubernetes.io is open" .) }}
{{- else if hasSuffix "*" . }}
{{- $prefixes = append $prefixes (trimSuffix "*" .) }}
{{- else }}
{{- $keys = append $keys . }}
{{- end }}
{{- end }}
{{- $allowed := printf "%s.exists(p, k.startsWith(p))" (toJson $prefixes) }}
{{- if $keys }}
{{- $allowed = printf "%s || k in %s" $allowed (toJson $keys) }}
{{- end }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "driverlabel.metadata" (list . "-nodes") | nindent 2 }}
spec:
  matchConstraints:
    resourceRules:
      # A write to nodes/status can change labels too.
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [nodes, nodes/status]
  {{- include "driverlabel.agentOnly" . | nindent 2 }}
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
    # A key that the agent owns can always go, even when it is no longer allowed. So that
    # this is no loophole, it may claim only keys that are allowed.
    - name: refusedKeys
      expression: >-
        (variables.labels.filter(k, variables.oldLabels[?k] != variables.labels[?k])
        + variables.oldLabels.filter(k, !(k in variables.labels)))
        .filter(k, !({{ $allowed }}))
        .filter(k, k in variables.labels || !(k in variables.oldOwned) ||
        {{ include "driverlabel.reservedKey" . }})
        + variables.owned.filter(k, k != '' && !({{ $allowed }}) && !(k in variables.oldOwned))
    - name: changedAnnotations
      expression: >-
        variables.annotations.filter(k, variables.oldAnnotations[?k] != variables.annotations[?k])
        + variables.oldAnnotations.filter(k, !(k in variables.annotations))
    - name: taints
      expression: object.spec.?taints.orValue([])
    - name: oldTaints
      expression: oldObject.spec.?taints.orValue([])
    # The state annotation records the key of the agent's taint, so that the taint can still be
    # lifted after taintKey has changed. So that this is no loophole, it can gain no other key.
    {{- range $name, $annotations := dict "recordedTaints" "annotations" "oldRecordedTaints" "oldAnnotations" }}
    - name: {{ $name }}
      expression: >-
        variables.{{ $annotations }}[?'driverlabel/state'].orValue('')
        .find('"readinessTaints":[^]]*').replace('"readinessTaints":[', '').findAll('[^",]+')
    {{- end }}
    - name: ownTaints
      expression: variables.oldRecordedTaints + {{ list "driverlabel/not-ready" .Values.taintKey | uniq | toJson }}
    - name: conditions
      expression: object.status.?conditions.orValue([])
    - name: oldConditions
      expression: oldObject.status.?conditions.orValue([])
  validations:
    - expression: variables.ownNode == object.metadata.name
      reason: Forbidden
      message: driverlabel may change only the Node that its pod runs on
    - expression: size(variables.refusedKeys) == 0
      reason: Forbidden
      messageExpression: >-
        'driverlabel may not change the label ' + variables.refusedKeys[0]
        + ': add it to the Helm value admission.allowedLabels'
    - expression: >-
        variables.changedAnnotations.all(k,
        k in ['driverlabel/owned-labels', 'driverlabel/state', 'driverlabel/status'])
      reason: Forbidden
      message: driverlabel may change no annotation but driverlabel/owned-labels, state and status
    - expression: >-
        variables.taints.all(t, t.key in variables.ownTaints || t in variables.oldTaints) &&
        variables.oldTaints.all(t, t.key in variables.ownTaints || t in variables.taints) &&
        variables.recordedTaints.all(k, k in variables.ownTaints)
      reason: Forbidden
      message: driverlabel may change no taint but {{ .Values.taintKey }}
    {{- if .Values.taint }}
    - expression: variables.taints.all(t, t in variables.oldTaints || t.effect == 'NoSchedule')
      reason: Forbidden
      message: driverlabel may add its taint only with the effect NoSchedule
    {{- else }}
    - expression: variables.taints.all(t, t in variables.oldTaints)
      reason: Forbidden
      message: "driverlabel may not add its taint: set the Helm value taint to true"
    {{- end }}
    - expression: >-
        variables.conditions.filter(c, c.type != 'DriversReady') ==
        variables.oldConditions.filter(c, c.type != 'DriversReady')
      reason: Forbidden
      message: driverlabel may change no condition but DriversReady
    {{- range $part, $fields := dict "metadata" "'labels', 'annotations', 'managedFields'" "spec" "'taints'" "status" "'conditions'" }}
    - expression: >-
        ({{ include "driverlabel.changedFields" $part | indent 8 | trim }})
        .all(f, f in [{{ $fields }}])
      reason: Forbidden
      message: driverlabel may not change this part of a Node's {{ $part }}
    {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "driverlabel.metadata" (list . "-events") | nindent 2 }}
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [events]
  {{- include "driverlabel.agentOnly" . | nindent 2 }}
  validations:
    - expression: >-
        dyn(object).involvedObject.?kind == optional.of('Node') &&
        dyn(object).involvedObject.?name == optional.of(variables.ownNode)
      reason: Forbidden
      message: driverlabel may report Events only about the Node that its pod runs on
{{- range list "-nodes" "-events" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "driverlabel.metadata" (list $ .) | nindent 2 }}
spec:
  policyName: {{ include "driverlabel.name" $ }}{{ . }}
  validationActions: [Deny]
{{- end }}
{{- end }}
{{- end }}
