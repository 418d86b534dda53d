{{- range $name, $pool := include "belay.pools" . | fromYaml }}
{{- if ne $pool.type "external" }}
{{- $component := printf "pool-%s" $name }}
{{- $stock := eq $pool.type "sherpa" }}
{{- $pulled := not (hasPrefix "/" $pool.model) }}
{{- $image := deepCopy ($pool.image | default dict) }}
{{- if $pool.inImage }}{{ $image = merge $image $.Values.parakeetImage }}{{ end }}
{{- $image = merge $image (ternary $.Values.sherpaImage $.Values.image $stock) }}
{{- /* A folder may hold a checkpoint, which is converted beside it in the pod, since its volume may be read-only. */}}
{{- $cache := ternary "/models" "/tmp/cache" $pulled }}
{{- $startupTries := $pool.startupSeconds | default 600 }}
{{- /*
  Gateways find pods by DNS, so one that is told to stop serves on until every gateway has seen it go and its
  successor come. An engine then drains by itself. A stock server dies at SIGTERM, so its sleep covers the move too.
*/}}
{{- $sleep := add $.Values.dnsCacheSeconds (ternary 30 10 $stock) }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "belay.metadata" (list $ $component) | nindent 2 }}
spec:
  {{- include "belay.rollout" (list $ $component $pool) | nindent 2 }}
  template:
    metadata:
      labels: {{- include "belay.podLabels" (list $ $component $pool) | nindent 8 }}
      {{- with $pool.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "belay.pod" (list $ $pool) | nindent 6 }}
      {{- include "belay.spread" (list $ $component $pool) | nindent 6 }}
      terminationGracePeriodSeconds: {{ add $sleep (ternary 5 30 $stock) }}
      {{- if not $pool.inImage }}
      initContainers:
        - name: pull-model
          {{- include "belay.container" (list $ (ternary $.Values.image $image $stock)) | nindent 10 }}
          {{- if $stock }}
          {{- /* The stock image has neither the catalogue nor the model that ships inside Belay's. */}}
          command:
            - sh
            - -ec
            - |
              folder=`belay model pull "$MODEL"`
              case $folder in
                /models | /models/* | /tmp/cache/*) ln -sfn "$folder" /tmp/model ;;
                *) cp -rT "$folder" /tmp/model ;;
              esac
          {{- else }}
          args: [model, pull, $(MODEL)]
          {{- end }}
          env:
            - { name: MODEL, value: {{ quote $pool.model }} }
            - { name: XDG_CACHE_HOME, value: {{ $cache }} }
            {{- include "belay.proxyEnv" $ | nindent 12 }}
            {{- with $pool.env }}{{ toYaml . | nindent 12 }}{{ end }}
          {{- with $pool.envFrom }}
          envFrom: {{- toYaml . | nindent 12 }}
          {{- end }}
          resources: {{- $pool.pullResources | default $pool.resources | toYaml | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - { name: models, mountPath: /models, readOnly: {{ not $pulled }} }
            - { name: tmp, mountPath: /tmp }
            {{- with $pool.volumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      {{- end }}
      containers:
        {{- if $stock }}
        - name: sherpa
          {{- include "belay.container" (list $ $image) | nindent 10 }}
          args:
            {{- if eq $pool.runtime "offline" }}
            - --offline
            {{- end }}
            - /tmp/model
            - --num-threads={{ $pool.threads | default 1 }}
            {{- with $pool.args }}{{ toYaml . | nindent 12 }}{{ end }}
          {{- with $pool.env }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- /* It listens once the model is loaded, and has no HTTP route. The gateways' canary judges the rest. */}}
          startupProbe:
            tcpSocket: { port: stream }
            periodSeconds: 1
            failureThreshold: {{ $startupTries }}
          readinessProbe:
            tcpSocket: { port: stream }
            timeoutSeconds: 3
          livenessProbe:
            tcpSocket: { port: stream }
            timeoutSeconds: 5
            failureThreshold: 6
        {{- else }}
        - name: engine
          {{- include "belay.container" (list $ $image) | nindent 10 }}
          args:
            - engine
            - --model=$(MODEL)
            - --host=0.0.0.0
            {{- with $pool.maxActiveConnections }}
            - --max-active-connections={{ . }}
            {{- end }}
            {{- if eq (toString $pool.config.runtime) "offline" }}
            - --runtime=offline
            {{- end }}
            {{- if and $pool.speakerModel (eq $pool.runtime "offline") }}
            - {{ printf "--speaker-model=%s" $pool.speakerModel | quote }}
            {{- end }}
            {{- /* Its share of the node, which it would otherwise take all of. */}}
            - --cores={{ $pool.resources.requests.cpu }}
            {{- with $pool.threads }}
            - --threads={{ . }}
            {{- end }}
            {{- with $pool.args }}{{ toYaml . | nindent 12 }}{{ end }}
          env:
            - { name: MODEL, value: {{ quote $pool.model }} }
            - { name: XDG_CACHE_HOME, value: {{ $cache }} }
            {{- include "belay.proxyEnv" $ | nindent 12 }}
            {{- with $pool.env }}{{ toYaml . | nindent 12 }}{{ end }}
          startupProbe:
            httpGet: { path: /readyz, port: stream }
            periodSeconds: 1
            failureThreshold: {{ $startupTries }}
          readinessProbe:
            httpGet: { path: /readyz, port: stream }
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: { path: /healthz, port: stream }
            timeoutSeconds: 5
            failureThreshold: 6
        {{- end }}
          {{- with $pool.envFrom }}
          envFrom: {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - { name: stream, containerPort: 6006 }
          lifecycle:
            preStop:
              sleep: { seconds: {{ $sleep }} }
          resources: {{- toYaml $pool.resources | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - { name: models, mountPath: /models, readOnly: true }
            - { name: tmp, mountPath: /tmp }
            {{- with $pool.volumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - name: models
          {{- $pool.modelVolume | default (dict "emptyDir" dict) | toYaml | nindent 10 }}
        - name: tmp
          emptyDir: {}
        {{- with $pool.volumes }}{{ toYaml . | nindent 8 }}{{ end }}
---
{{ include "belay.disruptionBudget" (list $ $component) }}
{{- end }}
{{- end }}
