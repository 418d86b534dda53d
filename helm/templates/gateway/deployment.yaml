{{- include "belay.validate" . -}}
{{- $gateway := .Values.gateway -}}
{{- $voiceModel := include "belay.voiceModel" . -}}
{{- /* A change to this text replaces the pods. Those that reload need that only for the settings that they cannot. */ -}}
{{- $fixed := include "belay.config" (list . dict) -}}
{{- if $gateway.watchConfig -}}
{{- $config := fromYaml $fixed -}}
{{- $fixed = list (pick $config "listen" "admin" "redis" "demo") $config.session.voiceModel | toJson -}}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "belay.metadata" (list . "gateway") | nindent 2 }}
spec:
  {{- include "belay.rollout" (list . "gateway" $gateway) | nindent 2 }}
  template:
    metadata:
      labels: {{- include "belay.podLabels" (list . "gateway" $gateway) | nindent 8 }}
      annotations:
        checksum/config: {{ sha256sum $fixed }}
        {{- with $gateway.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      {{- include "belay.pod" (list . $gateway) | nindent 6 }}
      {{- include "belay.spread" (list . "gateway" $gateway) | nindent 6 }}
      {{- /* The sleep, the drain, four finalize timeouts for the last words, and 9 s for usage and spans. */}}
      {{- $lastWords := dig "session" "finalizeTimeoutMs" 0 .Values.config | default 1500 | mulf 0.004 | ceil }}
      terminationGracePeriodSeconds: {{ add $gateway.preStopSeconds $gateway.drainSeconds $lastWords 9 }}
      {{- if $voiceModel }}
      {{- /* A voice model that is named and missing stops a gateway, so this chooses between two configurations. */}}
      initContainers:
        - name: pull-voice-model
          {{- include "belay.container" (list . .Values.image) | nindent 10 }}
          command:
            - sh
            - -ec
            - |
              file=with-voice-model.yaml
              if ! timeout 30 belay model pull "$MODEL"; then
                file=belay.yaml
                echo "$MODEL could not be downloaded, so this gateway tells speech from noise by energy alone" | tee /dev/termination-log || true
              fi
              ln -sfn "/etc/belay/$file" /tmp/belay.yaml
          env:
            - { name: MODEL, value: {{ quote $voiceModel }} }
            - { name: XDG_CACHE_HOME, value: /tmp/cache }
            {{- include "belay.proxyEnv" . | nindent 12 }}
            {{- with $gateway.env }}{{ toYaml . | nindent 12 }}{{ end }}
          {{- with $gateway.envFrom }}
          envFrom: {{- toYaml . | nindent 12 }}
          {{- end }}
          resources: {{- toYaml $gateway.resources | nindent 12 }}
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
            {{- with $gateway.volumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      {{- end }}
      containers:
        - name: gateway
          {{- include "belay.container" (list . .Values.image) | nindent 10 }}
          args: [gateway, --config, {{ ternary "/etc/belay" "/tmp" (empty $voiceModel) }}/belay.yaml{{ if $gateway.watchConfig }}, --watch{{ end }}]
          env:
            {{- include "belay.secretEnv" (list . "BELAY_SECRET") | nindent 12 }}
            {{- include "belay.secretEnv" (list . "BELAY_SECRET_PREVIOUS") | nindent 12 }}
                  optional: true
            {{- if .Values.redis.enabled }}
            {{- include "belay.secretEnv" (list . "REDIS_PASSWORD") | nindent 12 }}
            - name: BELAY_REDIS_URL
              value: redis://:$(REDIS_PASSWORD)@{{ include "belay.name" . }}-redis:6379
            {{- else }}
            {{- include "belay.secretEnv" (list . "BELAY_REDIS_URL") | nindent 12 }}
            {{- end }}
            - { name: XDG_CACHE_HOME, value: /tmp/cache }
            {{- include "belay.proxyEnv" . | nindent 12 }}
            {{- with $gateway.env }}{{ toYaml . | nindent 12 }}{{ end }}
          {{- with $gateway.envFrom }}
          envFrom: {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - { name: api, containerPort: 8080 }
            - { name: admin, containerPort: 9090 }
          startupProbe:
            httpGet: { path: /healthz, port: admin }
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: { path: /readyz, port: admin }
            periodSeconds: 5
            timeoutSeconds: 3
          {{- /* Patient, because a restart cuts every call on the pod. */}}
          livenessProbe:
            httpGet: { path: /healthz, port: admin }
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            preStop:
              sleep: { seconds: {{ $gateway.preStopSeconds }} }
          resources: {{- toYaml $gateway.resources | nindent 12 }}
          volumeMounts:
            - { name: config, mountPath: /etc/belay, readOnly: true }
            {{- if $gateway.tlsSecret }}
            - { name: belay-tls, mountPath: /etc/belay-tls, readOnly: true }
            {{- end }}
            - { name: tmp, mountPath: /tmp }
            {{- with $gateway.volumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - name: config
          configMap:
            name: {{ include "belay.name" . }}-gateway
        - name: tmp
          emptyDir: {}
        {{- with $gateway.tlsSecret }}
        - name: belay-tls
          secret: { secretName: {{ quote . }} }
        {{- end }}
        {{- with $gateway.volumes }}{{ toYaml . | nindent 8 }}{{ end }}
---
{{ include "belay.disruptionBudget" (list . "gateway") }}
