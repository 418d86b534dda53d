{{/* Combinations that the schema cannot judge, and that would install and then not work. */}}
{{- define "belay.validate" -}}
{{- if not (regexMatch "^[a-z][^.]*$" .Release.Name) -}}
{{- fail (printf "the release's name, %q, goes into the Services' names: start it with a letter, and use no dot" .Release.Name) -}}
{{- end -}}
{{- $pools := include "belay.pools" . | fromYaml -}}
{{- if not (hasKey $pools .Values.defaultPool) -}}
{{- fail (printf "defaultPool is %q, which is not in pools: set it to one of %v" .Values.defaultPool (keys $pools | sortAlpha)) -}}
{{- end -}}

{{- range $name, $pool := $pools -}}
{{- if eq $pool.type "external" -}}
  {{- if not $pool.backends -}}
  {{- fail (printf "pools.%s is external and has no backends: list their ws:// addresses" $name) -}}
  {{- end -}}
  {{- if $pool.autoscaling.enabled -}}
  {{- fail (printf "pools.%s is external, so the chart has nothing to scale: turn its autoscaling off" $name) -}}
  {{- end -}}
{{- else -}}
  {{- if $pool.backends -}}
  {{- fail (printf "pools.%s lists backends but runs its own pods: set type: external, or remove them" $name) -}}
  {{- end -}}
  {{- if not $pool.model -}}
  {{- fail (printf "pools.%s has no model: give a name from `belay model list`, or a folder on modelVolume" $name) -}}
  {{- end -}}
  {{- if and (hasPrefix "/" $pool.model) (not $pool.modelVolume) -}}
  {{- fail (printf "pools.%s.model is a folder, but there is no modelVolume to hold it" $name) -}}
  {{- end -}}
{{- end -}}
{{- range $link, $target := pick $pool.config "secondPass" "fallback" "files" -}}
  {{- $other := get $pools (toString $target) -}}
  {{- if or (not $other) (eq (toString $target) $name) -}}
  {{- fail (printf "pools.%s.config.%s is %q: name another of the pools, one with an offline model" $name $link (toString $target)) -}}
  {{- end -}}
  {{- if or (eq $other.runtime "streaming") (and (not $other.runtime) (or (eq $other.type "sherpa") (eq $other.model "callsign"))) -}}
  {{- fail (printf "pools.%s.config.%s is %q, a streaming pool: give that an offline model, or config.runtime: offline" $name $link $target) -}}
  {{- end -}}
  {{- if and (ne $link "files") (eq $pool.runtime "offline") -}}
  {{- fail (printf "pools.%s is offline, and only a streaming pool can have a %s" $name $link) -}}
  {{- end -}}
{{- end -}}
{{- if and (eq $pool.type "external") $.Values.networkPolicy.restrictOutbound (not $.Values.networkPolicy.outbound) -}}
{{- fail (printf "the NetworkPolicy would keep gateways from pools.%s: add a rule to networkPolicy.outbound" $name) -}}
{{- end -}}
{{- if and (eq $pool.type "sherpa") (ne $pool.runtime "offline") (not (and $pool.config.chunkMs $pool.config.windowMs)) -}}
{{- fail (printf "pools.%s runs stock servers, which do not announce their timing: set config.chunkMs and config.windowMs (`belay doctor` measures them), or config.runtime: offline" $name) -}}
{{- end -}}
{{- if $pool.autoscaling.enabled -}}
  {{- if not $pool.autoscaling.prometheusUrl -}}
  {{- fail (printf "pools.%s.autoscaling needs prometheusUrl: KEDA reads the pool's occupancy from it" $name) -}}
  {{- end -}}
  {{- if gt (int $pool.autoscaling.minReplicas) (int $pool.autoscaling.maxReplicas) -}}
  {{- fail (printf "pools.%s.autoscaling.minReplicas is above maxReplicas" $name) -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{- with .Values.gateway -}}
{{- if and .autoscaling.enabled (gt (int .autoscaling.minReplicas) (int .autoscaling.maxReplicas)) -}}
{{- fail "gateway.autoscaling.minReplicas is above maxReplicas" -}}
{{- end -}}
{{- if and .autoscaling.enabled (not (dig "resources" "requests" "cpu" "" .)) -}}
{{- fail "gateway.autoscaling aims at a share of the CPU request: set gateway.resources.requests.cpu" -}}
{{- end -}}
{{- end -}}

{{- if hasKey (.Values.config.session | default dict) "drainTimeoutMs" -}}
{{- fail "config.session.drainTimeoutMs would not move the pods' grace period: set gateway.drainSeconds instead" -}}
{{- end -}}
{{- if and (not .Values.redis.enabled) (not .Values.existingSecret) -}}
{{- fail "redis.enabled is false: set existingSecret to a Secret with BELAY_SECRET and BELAY_REDIS_URL" -}}
{{- end -}}
{{- with .Values.networkPolicy -}}
{{- if and (or .outbound .restrictOutbound) (not (and .enabled .restrictOutbound)) -}}
{{- fail "networkPolicy.outbound and restrictOutbound do nothing unless both enabled and restrictOutbound are true" -}}
{{- end -}}
{{- if and .restrictOutbound (not .outbound) (or (not $.Values.redis.enabled) ($.Values.config.outbound).allow ($.Values.config.auth).issuers) -}}
{{- fail "the NetworkPolicy would keep gateways from your Redis, issuers or config.outbound.allow: add rules to networkPolicy.outbound" -}}
{{- end -}}
{{- end -}}
{{- if and .Values.httpRoute.enabled (not .Values.httpRoute.parentRefs) -}}
{{- fail "httpRoute needs parentRefs: name the Gateway that it attaches to" -}}
{{- end -}}
{{- if and .Values.ingress.enabled (not .Values.ingress.host) -}}
{{- fail "ingress needs a host" -}}
{{- end -}}
{{- if and .Values.serviceMonitor.enabled .Values.networkPolicy.enabled (not .Values.networkPolicy.scrapers) -}}
{{- fail "the NetworkPolicies would block the ServiceMonitor's scrapes: name Prometheus in networkPolicy.scrapers" -}}
{{- end -}}

{{- /* What an upgrade must not lose. */ -}}
{{- $blind := not (include "belay.seesCluster" .) -}}
{{- if and $blind (not .Values.existingSecret) -}}
{{- fail "this render cannot see the cluster, as under `helm template` or Argo CD, so it would make a new Secret and void every token: set existingSecret to a Secret of your own (docs/deploying.md), or use --dry-run=server" -}}
{{- end -}}
{{- with and (eq .Values.existingSecret (include "belay.name" .)) (lookup "v1" "Secret" .Release.Namespace .Values.existingSecret) -}}
{{- $annotations := .metadata.annotations | default dict -}}
{{- if and (eq (get $annotations "meta.helm.sh/release-name") $.Release.Name) (ne (get $annotations "helm.sh/resource-policy") "keep") -}}
{{- fail (printf "this upgrade would delete the Secret that existingSecret names: first run kubectl -n %s annotate secret %s helm.sh/resource-policy=keep" $.Release.Namespace .metadata.name) -}}
{{- end -}}
{{- end -}}
{{- /* Argo CD calls every render an install, but passes a real cluster's kinds, which plain `helm template` lacks. */ -}}
{{- $mayUpgrade := or .Release.IsUpgrade (.Capabilities.APIVersions.Has "apps/v1/Deployment") -}}
{{- if and $blind $mayUpgrade (eq (toString ($pools.default).type) "engine") (not .Values.pools.default.model) -}}
{{- fail "this render cannot see which model is installed, so it might swap it: set pools.default.model to kroko-en, which was the default until 0.3, or to parakeet" -}}
{{- end -}}
{{- end }}
