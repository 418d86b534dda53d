{{/* Short enough that a pool's name, or a StatefulSet's revision hash, still fits in 63 characters. */}}
{{- define "belay.name" -}}
{{- $name := ternary .Release.Name (printf "%s-belay" .Release.Name) (contains "belay" .Release.Name) -}}
{{- if gt (len $name) 32 -}}
{{- $name = printf "%s-%s" (trunc 25 $name | trimSuffix "-") (sha256sum $name | trunc 6) -}}
{{- end -}}
{{- $name -}}
{{- end }}

{{- define "belay.secretName" -}}
{{- .Values.existingSecret | default (include "belay.name" .) -}}
{{- end }}

{{/* Takes (list $ component). A pool's component is pool-NAME. */}}
{{- define "belay.selector" -}}
app.kubernetes.io/name: belay
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* Takes (list $ component), and names the object RELEASE-component. */}}
{{- define "belay.metadata" -}}
{{- $ := first . -}}
name: {{ include "belay.name" $ }}-{{ last . }}
namespace: {{ $.Release.Namespace | quote }}
labels:
  {{- include "belay.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ $.Chart.AppVersion | quote }}
{{- end }}

{{/* Takes (list $ image). */}}
{{- define "belay.container" -}}
{{- $image := last . -}}
{{- $tag := $image.tag | default (first .).Chart.AppVersion -}}
{{- /* Helm reads a number in a values file as a float, which would print as 2.0261226e+07. */ -}}
image: {{ printf "%s:%v" $image.repository (ternary (int64 $tag) $tag (kindIs "float64" $tag)) | quote }}
imagePullPolicy: {{ $image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
{{- end }}

{{/* What every pod's spec starts with. Takes (list $ settings). */}}
{{- define "belay.pod" -}}
{{- $ := first . -}}
automountServiceAccountToken: false
{{- /* Or the Service would put BELAY_PORT and its like into every container. */}}
enableServiceLinks: false
{{- $restricted := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") }}
securityContext: {{- mergeOverwrite $restricted ($.Values.podSecurityContext | default dict) | toYaml | nindent 2 }}
{{- with $.Values.imagePullSecrets }}
imagePullSecrets: {{- toYaml . | nindent 2 }}
{{- end }}
{{- with pick (last .) "nodeSelector" "tolerations" "affinity" "priorityClassName" "runtimeClassName" "serviceAccountName" }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{/* The start of a Deployment's spec. Takes (list $ component settings). */}}
{{- define "belay.rollout" -}}
{{- $settings := last . -}}
{{- $replicas := $settings.replicas -}}
{{- /* Kubernetes takes a count that is removed for 1, so an upgrade repeats the one that the autoscaler has set. */ -}}
{{- if $settings.autoscaling.enabled }}{{ $replicas = (include "belay.installed" (initial .) | fromJson).replicas }}{{ end -}}
{{- with $replicas -}}
replicas: {{ . }}
{{ end -}}
minReadySeconds: 5
strategy:
  rollingUpdate:
    maxUnavailable: 0
selector:
  matchLabels: {{- include "belay.selector" (initial .) | nindent 4 }}
{{- end }}

{{/* Takes (list $ component settings). */}}
{{- define "belay.podLabels" -}}
{{- merge (include "belay.selector" (initial .) | fromYaml) ((last .).podLabels | default dict) | toYaml -}}
{{- end }}

{{/* Takes (list $ component settings). */}}
{{- define "belay.spread" -}}
{{- $component := initial . -}}
topologySpreadConstraints:
  {{- range list "topology.kubernetes.io/zone" "kubernetes.io/hostname" }}
  - topologyKey: {{ . }}
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    matchLabelKeys: [pod-template-hash]
    labelSelector:
      matchLabels: {{- include "belay.selector" $component | nindent 8 }}
  {{- end }}
{{- /* The scheduler ignores both constraints on nodes that have no zone label. */}}
{{- if not (hasKey (last .) "affinity") }}
affinity:
  podAntiAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 100
        podAffinityTerm:
          topologyKey: kubernetes.io/hostname
          labelSelector:
            matchLabels: {{- include "belay.selector" $component | nindent 14 }}
{{- end }}
{{- end }}

{{/* Takes (list $ component). */}}
{{- define "belay.disruptionBudget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "belay.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "belay.selector" . | nindent 6 }}
{{- end }}

{{/* Takes (list $ key). */}}
{{- define "belay.secretEnv" -}}
- name: {{ last . }}
  valueFrom:
    secretKeyRef:
      name: {{ include "belay.secretName" (first .) | quote }}
      key: {{ last . }}
{{- end }}

{{/* Variables for a container that calls out. */}}
{{- define "belay.proxyEnv" -}}
{{- with .Values.proxy }}
{{- with .http }}
- { name: HTTP_PROXY, value: {{ quote . }} }
{{- end }}
{{- with .https }}
- { name: HTTPS_PROXY, value: {{ quote . }} }
{{- end }}
{{- if or .http .https .noProxy }}
{{- $own := list "localhost" "127.0.0.1" ".svc" (printf ".%s" $.Values.clusterDomain) }}
- { name: NO_PROXY, value: {{ concat $own (.noProxy | default list) | join "," | quote }} }
{{- end }}
{{- end }}
{{- end }}

{{- define "belay.scheme" -}}
{{- if .Values.gateway.tlsSecret }}https{{ else }}http{{ end -}}
{{- end }}

{{/* A Kubernetes quantity, such as 1.5Gi or 500m, as a plain number. */}}
{{- define "belay.quantity" -}}
{{- $units := dict "m" 1e-3 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 -}}
{{- $unit := regexFind "[A-Za-z]*$" (toString .) -}}
{{- mulf (trimSuffix $unit (toString .)) (get $units $unit | default 1) -}}
{{- end }}

{{/* Takes (list resources needs). Requests each need that has no request yet, as far as its limit allows. */}}
{{- define "belay.resources" -}}
{{- $resources := first . | default dict | deepCopy -}}
{{- $requests := $resources.requests | default dict -}}
{{- range $name, $need := last . -}}
{{- $limit := get ($resources.limits | default dict) $name | default $need -}}
{{- $fits := le (include "belay.quantity" $need | float64) (include "belay.quantity" $limit | float64) -}}
{{- if not (hasKey $requests $name) }}{{ $_ := set $requests $name (ternary $need $limit $fits) }}{{ end -}}
{{- end -}}
{{- set $resources "requests" $requests | toYaml -}}
{{- end }}

{{/* A number in `config`, or the gateway's default for it. Takes (list $ section key). */}}
{{- define "belay.setting" -}}
{{- $ := first . -}}
{{- $default := get ($.Files.Get "defaults.json" | fromJson) (last .) -}}
{{- get (get $.Values.config (index . 1) | default dict) (last .) | default $default | float64 | ceil | int64 -}}
{{- end }}

{{/* Kubernetes needs a deadline, so a drain with no cap lasts as long as any call may. */}}
{{- define "belay.drainSeconds" -}}
{{- $seconds := .Values.gateway.drainSeconds -}}
{{- if kindIs "invalid" $seconds -}}
{{- $seconds = (.Files.Get "defaults.json" | fromJson).maxSessionSeconds -}}
{{- with .Values.config.limits -}}
{{- range concat (list .default) (values (.plans | default dict)) (values (.tenants | default dict)) | compact -}}
{{- $seconds = maxf $seconds (.maxSessionSeconds | default 0) -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- ceil $seconds | int64 -}}
{{- end }}

{{/* A pod that goes moves its sessions, and a new one gets only new sessions: so shrink late and one at a time. */}}
{{- define "belay.scaleDown" -}}
scaleDown:
  stabilizationWindowSeconds: 600
  policies:
    - { type: Pods, value: 1, periodSeconds: 300 }
{{- end }}

{{/* Every pool with its defaults filled in, as YAML. */}}
{{- define "belay.pools" -}}
{{- $pools := dict -}}
{{- $catalogue := .Files.Get "models.json" | fromJson -}}
{{- range $name, $pool := .Values.pools -}}
{{- if not (kindIs "invalid" $pool) -}}
{{- $filled := mergeOverwrite (deepCopy $.Values.poolDefaults) (deepCopy $pool) -}}
{{- /* A volume has one source, so a pool's own replaces the default. */ -}}
{{- if hasKey $pool "modelVolume" }}{{ $_ := set $filled "modelVolume" $pool.modelVolume }}{{ end -}}
{{- /* Parakeet is the default only for Belay's own engines, since other servers need settings for an offline model. */ -}}
{{- if and (eq $name "default") (not $pool.model) -}}
{{- $_ := set $filled "model" (include "belay.installedModel" $ | default (ternary "parakeet" "kroko-en" (eq $filled.type "engine"))) -}}
{{- end -}}
{{- $known := get $catalogue $filled.model | default dict -}}
{{- /* Empty where only the recognizer can tell, as for a folder. */ -}}
{{- $runtime := $filled.config.runtime | default $known.runtime | default (ternary "offline" "" (hasPrefix "hf:" $filled.model)) -}}
{{- $_ := merge $filled (dict "runtime" $runtime "streamLimit" ($known.streamLimit | default (ternary 2 16 (eq $runtime "offline")))) -}}
{{- $ordinary := and (eq $filled.type "engine") (not $filled.modelVolume) (not ($filled.image).repository) -}}
{{- $_ := set $filled "inImage" (and $ordinary (eq $filled.model "parakeet") (not (empty ($.Values.parakeetImage).repository))) -}}
{{- $needs := dict "cpu" ($known.cpu | default "1") "memory" ($known.memory | default "512Mi") -}}
{{- if and $known.disk (not $filled.inImage) (or (not $filled.modelVolume) (hasKey $filled.modelVolume "emptyDir")) -}}
{{- $_ := set $needs "ephemeral-storage" $known.disk -}}
{{- end -}}
{{- $_ := set $filled "resources" (include "belay.resources" (list $filled.resources $needs) | fromYaml) -}}
{{- $_ := set $pools $name $filled -}}
{{- end -}}
{{- end -}}
{{- toYaml $pools -}}
{{- end }}

{{/*
The gateway's ConfigMap is named for its content, so pods of an earlier rollout never start from a later, bad file.
Pods that reload need one name.
*/}}
{{- define "belay.configName" -}}
{{- include "belay.name" . }}-gateway{{ if not .Values.gateway.watchConfig }}-{{ include "belay.config" . | sha256sum | trunc 8 }}{{ end -}}
{{- end }}

{{/* The gateway's configuration file. */}}
{{- define "belay.config" -}}
{{- $session := dict "drainTimeoutMs" (mul (include "belay.drainSeconds" .) 1000) -}}
{{- with (.Values.config.session).voiceModel | default .Values.gateway.voiceModel }}{{ $_ := set $session "voiceModel" . }}{{ end -}}
{{- /* The kubelet and Prometheus come from outside the pod. The NetworkPolicy keeps others from this port. */ -}}
{{- $own := dict "session" $session "admin" (dict "host" "0.0.0.0") -}}
{{- if $.Values.gateway.tlsSecret -}}
{{- $_ := set $own "listen" (dict "tls" (dict "certFile" "/etc/belay-tls/tls.crt" "keyFile" "/etc/belay-tls/tls.key")) -}}
{{- end -}}
{{- $pools := include "belay.pools" $ | fromYaml -}}
{{ merge $own (deepCopy $.Values.config) | toYaml }}
pools:
  {{- /* The gateway takes the first pool as its default, and toYaml would sort them. */}}
  {{- range $name := prepend (keys $pools | sortAlpha) $.Values.defaultPool | uniq }}
  {{- $pool := get $pools $name }}
  {{- $block := deepCopy $pool.config }}
  {{- /* The gateway reads this file through a link, and would look for a relative path beside that. */}}
  {{- with $block.canary }}
  {{- if and .clip (not (isAbs .clip)) }}{{ $_ := set . "clip" (printf "/etc/belay/%s" .clip | clean) }}{{ end }}
  {{- end }}
  {{- if eq $pool.type "external" }}
  {{- $_ := set $block "backends" $pool.backends }}
  {{- else }}
  {{- /* In full, because the gateway's resolver ignores search domains. */}}
  {{- $_ := set $block "dns" (printf "%s-pool-%s.%s.svc.%s:6006" (include "belay.name" $) $name $.Release.Namespace $.Values.clusterDomain) }}
  {{- end }}
  {{- /* An engine announces its own limit, which keeps old and new pods right while a change to it rolls out. */}}
  {{- if ne $pool.type "engine" }}
  {{- $_ := set $block "maxActiveConnections" ($pool.maxActiveConnections | default $pool.streamLimit) }}
  {{- end }}
  {{- if and (eq $pool.type "sherpa") (eq $pool.runtime "offline") }}
  {{- $_ := set $block "runtime" "offline" }}
  {{- end }}
  {{ quote $name }}: {{- toYaml $block | nindent 4 }}
  {{- end }}
{{- end }}
