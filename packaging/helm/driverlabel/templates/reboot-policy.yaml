{{- if include "driverlabel.enabled" . }}
{{- $apiVersion := include "driverlabel.mutatingPolicyVersion" . }}
{{- if and $apiVersion .Values.admission.clearOnReboot (not .Values.featuresFile.enabled) -}}
# After a reboot the kubelet reports Ready before the agent's pod runs. This withdraws the
# last boot's promises in the very write that reports the new boot.
apiVersion: {{ $apiVersion }}
kind: MutatingAdmissionPolicy
metadata:
  {{- include "driverlabel.metadata" (list . "-reboot") | nindent 2 }}
spec:
  # Whatever goes wrong here, the kubelet's update must go through.
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [nodes/status]
  matchConditions:
    - name: new-boot
      expression: >-
        oldObject.?status.?nodeInfo.?bootID.orValue('') != '' &&
        oldObject.?status.?nodeInfo.?bootID != object.?status.?nodeInfo.?bootID
  mutations:
    # NodeRestriction would refuse the whole update if a key of Kubernetes' own went.
    # NAME.managed=false marks a skipped rule, and is as true as before.
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          object.metadata.?annotations[?'driverlabel/owned-labels'].orValue('').split(',')
          .filter(k, object.metadata.?labels[?k].hasValue() &&
          !(k.startsWith('driverlabel/') && k.endsWith('.managed')) &&
          !{{ include "driverlabel.reservedKey" . }})
          .map(k, JSONPatch{op: 'remove', path: '/metadata/labels/' + jsonpatch.escapeKey(k)})
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          [object.status.?conditions.orValue([]).map(c, c.type).indexOf('DriversReady')]
          .filter(i, i >= 0)
          .map(i, JSONPatch{op: 'replace', path: '/status/conditions/' + string(i), value: {
          'type': 'DriversReady', 'status': 'Unknown', 'reason': 'NodeRebooted',
          'message': 'driverlabel has not reported since the node booted'}})
---
apiVersion: {{ $apiVersion }}
kind: MutatingAdmissionPolicyBinding
metadata:
  {{- include "driverlabel.metadata" (list . "-reboot") | nindent 2 }}
spec:
  policyName: {{ include "driverlabel.name" . }}-reboot
{{- end }}
{{- end }}
