{{- include "belay.validate" . -}}
{{- $gateway := .Values.gateway -}}
{{- /* A change to this text replaces the pods. Those that reload need that only for the settings that they cannot. */ -}}
{{- $fixed := include "belay.config" . -}}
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
      {{- $lastWords := include "belay.setting" (list . "session" "finalizeTimeoutMs") | mulf 0.004 | ceil }}
      terminationGracePeriodSeconds: {{ add $gateway.preStopSeconds (include "belay.drainSeconds" .) $lastWords 9 }}
      containers:
        - name: gateway
          {{- include "belay.container" (list . .Values.image) | nindent 10 }}
          args: [gateway, --config, /etc/belay/belay.yaml{{ if $gateway.watchConfig }}, --watch{{ end }}]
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
            {{- include "belay.proxyEnv" . | nindent 12 }}
            {{- with $gateway.env }}{{ toYaml . | nindent 12 }}{{ end }}
          {{- with $gateway.envFrom }}
          envFrom: {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - { name: api, containerPort: 8080 }
            - { name: admin, containerPort: 9090 }
          {{- /* Holds back a pod that cannot serve what the others can. It may be waiting for a new pool's model. */}}
          startupProbe:
            exec:
              command:
                - node
                - /app/startup-probe.mjs
                - http://127.0.0.1:9090
                - http://{{ include "belay.name" . }}-admin.{{ .Release.Namespace }}.svc:9090
            periodSeconds: 3
            timeoutSeconds: 15
            failureThreshold: 600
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
          {{- /* The spool of uploads, and room for logs. */}}
          {{- $disk := printf "%dMi" (add (include "belay.setting" (list . "files" "maxSpoolMiB")) 256) }}
          resources: {{- include "belay.resources" (list $gateway.resources (dict "ephemeral-storage" $disk)) | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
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
            name: {{ include "belay.configName" . }}
        - name: tmp
          emptyDir: {}
        {{- with $gateway.tlsSecret }}
        - name: belay-tls
          secret: { secretName: {{ quote . }} }
        {{- end }}
        {{- with $gateway.volumes }}{{ toYaml . | nindent 8 }}{{ end }}
---
{{ include "belay.disruptionBudget" (list . "gateway") }}
