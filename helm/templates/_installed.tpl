{{/*
What the chart learns from the cluster, so that an upgrade changes nothing unasked: the Secret, the default pool's
model, an autoscaler's count, and the configuration of pods that still run. `helm template` and Argo CD cannot look, so
there each of these is empty, and _validate.tpl refuses what would then be lost.
*/}}

{{/* Not empty if this render can look at the cluster. Helm keeps its releases in Secrets, so it may list those. */}}
{{- define "belay.seesCluster" -}}
{{- if lookup "v1" "Secret" .Release.Namespace "" }}true{{ end -}}
{{- end }}

{{/* The spec of a Deployment as it runs now, as JSON. Takes (list $ component). */}}
{{- define "belay.installed" -}}
{{- $ := first . -}}
{{- (lookup "apps/v1" "Deployment" $.Release.Namespace (printf "%s-%s" (include "belay.name" $) (last .))).spec | default dict | toJson -}}
{{- end }}

{{/* The model that the pool named default runs now. */}}
{{- define "belay.installedModel" -}}
{{- with (include "belay.installed" (list . "pool-default") | fromJson).template -}}
{{- range (.spec.initContainers | default .spec.containers | first).env -}}
{{- if eq .name "MODEL" }}{{ .value }}{{ break }}{{ end -}}
{{- end -}}
{{- end -}}
{{- end }}

{{/* The names of the ConfigMaps that gateway pods still start from, as JSON. */}}
{{- define "belay.configsInUse" -}}
{{- $names := list -}}
{{- $gateway := printf "%s-gateway" (include "belay.name" .) -}}
{{- range (lookup "apps/v1" "ReplicaSet" .Release.Namespace "").items -}}
{{- if and .spec.replicas .metadata.ownerReferences (eq (first .metadata.ownerReferences).name $gateway) -}}
{{- range .spec.template.spec.volumes -}}
{{- if eq .name "config" }}{{ $names = append $names .configMap.name }}{{ end -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- uniq $names | toJson -}}
{{- end }}
