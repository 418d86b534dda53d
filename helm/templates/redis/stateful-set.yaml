{{- with .Values.redis }}
{{- if .enabled }}
{{- /* One pod, and no disruption budget: streams go on without it, so it should never hold up a node's drain. */}}
{{- /* The last quarter of its limit is for buffers, and for the copy that rewrites its log. 0 is no bound. */}}
{{- $maxmemory := include "belay.quantity" (((.resources).limits).memory | default 0) | mulf 0.75 | int64 }}
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "belay.metadata" (list $ "redis") | nindent 2 }}
spec:
  serviceName: {{ include "belay.name" $ }}-redis
  replicas: 1
  selector:
    matchLabels: {{- include "belay.selector" (list $ "redis") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "belay.podLabels" (list $ "redis" .) | nindent 8 }}
      {{- with .podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "belay.pod" (list $ .) | nindent 6 }}
      containers:
        - name: redis
          {{- include "belay.container" (list $ .image) | nindent 10 }}
          command:
            - sh
            - -ec
            - |
              case $REDIS_PASSWORD in "" | *[!A-Za-z0-9._~-]*)
                echo "REDIS_PASSWORD goes into a URL: use only letters, digits and . _ ~ -" >&2
                exit 1
              esac
              exec redis-server --dir /data --appendonly yes --save "" --requirepass "$REDIS_PASSWORD" \
                --maxmemory {{ $maxmemory }} --maxmemory-policy noeviction
          env:
            {{- include "belay.secretEnv" (list $ "REDIS_PASSWORD") | nindent 12 }}
          ports:
            - { name: redis, containerPort: 6379 }
          readinessProbe:
            exec:
              command: [sh, -c, 'REDISCLI_AUTH=$REDIS_PASSWORD redis-cli ping | grep -q PONG']
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            tcpSocket: { port: redis }
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{- include "belay.resources" (list .resources (ternary dict (dict "ephemeral-storage" .persistence.size) .persistence.enabled)) | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - { name: data, mountPath: /data }
  {{- if .persistence.enabled }}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .persistence.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ .persistence.size }}
  {{- else }}
      volumes:
        - name: data
          emptyDir: {}
  {{- end }}
{{- end }}
{{- end }}
