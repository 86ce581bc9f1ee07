{{/* Pieces of CEL for the admission policies. */}}

{{/* Whether the key `k` belongs to Kubernetes, and so never to the agent. */}}
{{- define "driverlabel.reservedKey" -}}
(k.contains('.io/') && k.matches('^([^/]*[.])?(kubernetes|k8s)[.]io/') && !k.matches('^([^/]*[.])?(feature|profile)[.]node[.]kubernetes[.]io/'))
{{- end }}

{{/* The fields of PART that a write changes. Takes PART: metadata, spec or status. */}}
{{- define "driverlabel.changedFields" -}}
dyn(object.{{ . }}).filter(f, !(f in dyn(oldObject.{{ . }})) || dyn(oldObject.{{ . }})[f] != dyn(object.{{ . }})[f])
+ dyn(oldObject.{{ . }}).filter(f, !(f in dyn(object.{{ . }})))
{{- end }}

{{/* Whether a list under `admission` allows the key `k`. Takes (list $ NAME PREFIX...). */}}
{{- define "driverlabel.allowedKey" -}}
{{- $name := index . 1 }}
{{- $keys := list }}
{{- $prefixes := slice . 2 }}
{{- range get (first .).Values.admission $name | default list }}
{{- if and (regexMatch "^([^/]*[.])?(kubernetes|k8s)[.]io/" .) (not (regexMatch "^([^/]*[.])?(feature|profile)[.]node[.]kubernetes[.]io/" .)) }}
{{- fail (printf "admission.%s: %s belongs to Kubernetes; only Node Feature Discovery's domains are open" $name .) }}
{{- else if hasSuffix "*" . }}
{{- $prefixes = append $prefixes (trimSuffix "*" .) }}
{{- else }}
{{- $keys = append $keys . }}
{{- end }}
{{- end }}
{{- $tests := list }}
{{- with $prefixes }}{{ $tests = append $tests (printf "%s.exists(p, k.startsWith(p))" (toJson .)) }}{{ end }}
{{- with $keys }}{{ $tests = append $tests (printf "k in %s" (toJson .)) }}{{ end -}}
({{ join " || " $tests | default "false" }})
{{- end }}

{{/*
The keys that the annotation driverlabel/state lists under a name. A taint's has its effect cut off.
Takes (list ANNOTATIONS NAME).
*/}}
{{- define "driverlabel.recordedKeys" -}}
variables.{{ first . }}[?'driverlabel/state'].orValue('')
.findAll('"{{ last . }}":[^]]*').join(',').replace('"{{ last . }}":[', '')
.findAll('[^",]+').map(k, k.split(':')[0])
{{- end }}
