# Generated from helm/ by 'npm run k8s'. Change the chart, or patch this from an overlay.
---
# Source: belay/templates/gateway/network-policy.yaml
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: belay-gateway
  namespace: "belay"
  labels:
    app.kubernetes.io/name: belay
    app.kubernetes.io/instance: "belay"
    app.kubernetes.io/component: gateway
    app.kubernetes.io/version: "0.3.0"
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: belay
      app.kubernetes.io/instance: "belay"
      app.kubernetes.io/component: gateway
  policyTypes: [Ingress]
  ingress:
    - ports: [{ port: 8080 }]
    - ports: [{ port: 9090 }]
      from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: belay
              app.kubernetes.io/instance: "belay"
              app.kubernetes.io/component: gateway
---
# Source: belay/templates/pools/network-policy.yaml
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: belay-pool-default
  namespace: "belay"
  labels:
    app.kubernetes.io/name: belay
    app.kubernetes.io/instance: "belay"
    app.kubernetes.io/component: pool-default
    app.kubernetes.io/version: "0.3.0"
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: belay
      app.kubernetes.io/instance: "belay"
      app.kubernetes.io/component: pool-default
  policyTypes: [Ingress]
  ingress:
    - ports: [{ port: 6006 }]
      from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: belay
              app.kubernetes.io/instance: "belay"
              app.kubernetes.io/component: gateway
---
# Source: belay/templates/redis/network-policy.yaml
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: belay-redis
  namespace: "belay"
  labels:
    app.kubernetes.io/name: belay
    app.kubernetes.io/instance: "belay"
    app.kubernetes.io/component: redis
    app.kubernetes.io/version: "0.3.0"
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: belay
      app.kubernetes.io/instance: "belay"
      app.kubernetes.io/component: redis
  policyTypes: [Ingress]
  ingress:
    - ports: [{ port: 6379 }]
      from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: belay
              app.kubernetes.io/instance: "belay"
              app.kubernetes.io/component: gateway
---
# Source: belay/templates/gateway/deployment.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: belay-gateway
  namespace: "belay"
  labels:
    app.kubernetes.io/name: belay
    app.kubernetes.io/instance: "belay"
    app.kubernetes.io/component: gateway
    app.kubernetes.io/version: "0.3.0"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: belay
      app.kubernetes.io/instance: "belay"
      app.kubernetes.io/component: gateway
---
# Source: belay/templates/pools/deployment.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: belay-pool-default
  namespace: "belay"
  labels:
    app.kubernetes.io/name: belay
    app.kubernetes.io/instance: "belay"
    app.kubernetes.io/component: pool-default
    app.kubernetes.io/version: "0.3.0"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: belay
      app.kubernetes.io/instance: "belay"
      app.kubernetes.io/component: pool-default
---
# Source: belay/templates/gateway/config.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: belay-gateway
  namespace: "belay"
  labels:
    app.kubernetes.io/name: belay
    app.kubernetes.io/instance: "belay"
    app.kubernetes.io/component: gateway
  annotations: { argocd.argoproj.io/sync-options: PruneLast=true }
data:
  belay.yaml: |
    admin:
      host: 0.0.0.0
    session:
      drainTimeoutMs: 14400000
      voiceModel: silero-vad
    pools:
      "default":
        dns: belay-pool-default.belay.svc.cluster.local:6006
---
# Source: belay/templates/gateway/services.yaml
apiVersion: v1
kind: Service
metadata:
  name: belay
  namespace: "belay"
  labels:
    app.kubernetes.io/name: belay
    app.kubernetes.io/instance: "belay"
    app.kubernetes.io/component: gateway
spec:
  type: ClusterIP
  selector:
    app.kubernetes.io/name: belay
    app.kubernetes.io/instance: "belay"
    app.kubernetes.io/component: gateway
  ports:
    - { name: api, port: 8080, targetPort: api }
---
# Source: belay/templates/gateway/services.yaml
apiVersion: v1
kind: Service
metadata:
  name: belay-admin
  namespace: "belay"
  labels:
    app.kubernetes.io/name: belay
    app.kubernetes.io/instance: "belay"
    app.kubernetes.io/component: admin
    app.kubernetes.io/version: "0.3.0"
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: belay
    app.kubernetes.io/instance: "belay"
    app.kubernetes.io/component: gateway
  ports:
    - { name: admin, port: 9090, targetPort: admin }
---
# Source: belay/templates/pools/service.yaml
apiVersion: v1
kind: Service
metadata:
  name: belay-pool-default
  namespace: "belay"
  labels:
    app.kubernetes.io/name: belay
    app.kubernetes.io/instance: "belay"
    app.kubernetes.io/component: pool-default
    app.kubernetes.io/version: "0.3.0"
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: belay
    app.kubernetes.io/instance: "belay"
    app.kubernetes.io/component: pool-default
  ports:
    - { name: engine, port: 6006, targetPort: stream }
---
# Source: belay/templates/redis/service.yaml
apiVersion: v1
kind: Service
metadata:
  name: belay-redis
  namespace: "belay"
  labels:
    app.kubernetes.io/name: belay
    app.kubernetes.io/instance: "belay"
    app.kubernetes.io/component: redis
    app.kubernetes.io/version: "0.3.0"
spec:
  selector:
    app.kubernetes.io/name: belay
    app.kubernetes.io/instance: "belay"
    app.kubernetes.io/component: redis
  ports:
    - { name: redis, port: 6379, targetPort: redis }
---
# Source: belay/templates/gateway/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: belay-gateway
  namespace: "belay"
  labels:
    app.kubernetes.io/name: belay
    app.kubernetes.io/instance: "belay"
    app.kubernetes.io/component: gateway
    app.kubernetes.io/version: "0.3.0"
spec:
  replicas: 2
  minReadySeconds: 5
  strategy:
    rollingUpdate:
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: belay
      app.kubernetes.io/instance: "belay"
      app.kubernetes.io/component: gateway
  template:
    metadata:
      labels:
        app.kubernetes.io/component: gateway
        app.kubernetes.io/instance: belay
        app.kubernetes.io/name: belay
      annotations:
        checksum/config: 441025dc9b44236359219c429ddc70a467becac756bedf4746ff5c390af1a4fc
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        fsGroup: 1000
        runAsGroup: 1000
        runAsNonRoot: true
        runAsUser: 1000
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: belay
              app.kubernetes.io/instance: "belay"
              app.kubernetes.io/component: gateway
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: belay
              app.kubernetes.io/instance: "belay"
              app.kubernetes.io/component: gateway
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: belay
                    app.kubernetes.io/instance: "belay"
                    app.kubernetes.io/component: gateway
      terminationGracePeriodSeconds: 14420
      containers:
        - name: gateway
          image: "belay:0.3.0"
          imagePullPolicy: IfNotPresent
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          args: [gateway, --config, /etc/belay/belay.yaml]
          env:
            - name: BELAY_SECRET
              valueFrom:
                secretKeyRef:
                  name: "belay"
                  key: BELAY_SECRET
            - name: BELAY_SECRET_PREVIOUS
              valueFrom:
                secretKeyRef:
                  name: "belay"
                  key: BELAY_SECRET_PREVIOUS
                  optional: true
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef:
                  name: "belay"
                  key: REDIS_PASSWORD
            - name: BELAY_REDIS_URL
              value: redis://:$(REDIS_PASSWORD)@belay-redis:6379
          ports:
            - { name: api, containerPort: 8080 }
            - { name: admin, containerPort: 9090 }
          startupProbe:
            exec:
              command:
                - node
                - /app/startup-probe.mjs
                - http://127.0.0.1:9090
                - http://belay-admin.belay.svc:9090
            periodSeconds: 3
            timeoutSeconds: 15
            failureThreshold: 600
          readinessProbe:
            httpGet: { path: /readyz, port: admin }
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: { path: /healthz, port: admin }
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            preStop:
              sleep: { seconds: 5 }
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 250m
              ephemeral-storage: 8448Mi
              memory: 256Mi
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - { name: config, mountPath: /etc/belay, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: config
          configMap:
            name: belay-gateway
        - name: tmp
          emptyDir: {}
---
# Source: belay/templates/pools/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: belay-pool-default
  namespace: "belay"
  labels:
    app.kubernetes.io/name: belay
    app.kubernetes.io/instance: "belay"
    app.kubernetes.io/component: pool-default
    app.kubernetes.io/version: "0.3.0"
spec:
  replicas: 2
  minReadySeconds: 5
  strategy:
    rollingUpdate:
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: belay
      app.kubernetes.io/instance: "belay"
      app.kubernetes.io/component: pool-default
  template:
    metadata:
      labels:
        app.kubernetes.io/component: pool-default
        app.kubernetes.io/instance: belay
        app.kubernetes.io/name: belay
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        fsGroup: 1000
        runAsGroup: 1000
        runAsNonRoot: true
        runAsUser: 1000
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: belay
              app.kubernetes.io/instance: "belay"
              app.kubernetes.io/component: pool-default
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: belay
              app.kubernetes.io/instance: "belay"
              app.kubernetes.io/component: pool-default
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: belay
                    app.kubernetes.io/instance: "belay"
                    app.kubernetes.io/component: pool-default
      terminationGracePeriodSeconds: 70
      initContainers:
        - name: pull-model
          image: "belay:0.3.0"
          imagePullPolicy: IfNotPresent
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          args: [model, pull, $(MODEL)]
          env:
            - { name: MODEL, value: "parakeet" }
            - { name: XDG_CACHE_HOME, value: /models }
          resources:
            limits:
              memory: 2Gi
            requests:
              cpu: "2"
              ephemeral-storage: 3328Mi
              memory: 1536Mi
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - { name: models, mountPath: /models, readOnly: false }
            - { name: tmp, mountPath: /tmp }
      containers:
        - name: engine
          image: "belay:0.3.0"
          imagePullPolicy: IfNotPresent
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          args:
            - engine
            - --model=$(MODEL)
            - --host=0.0.0.0
            - "--speaker-model=campplus"
            - --cores=2
          env:
            - { name: MODEL, value: "parakeet" }
            - { name: XDG_CACHE_HOME, value: /models }
          startupProbe:
            httpGet: { path: /readyz, port: stream }
            periodSeconds: 1
            failureThreshold: 600
          readinessProbe:
            httpGet: { path: /readyz, port: stream }
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: { path: /healthz, port: stream }
            timeoutSeconds: 5
            failureThreshold: 6
          ports:
            - { name: stream, containerPort: 6006 }
          lifecycle:
            preStop:
              sleep: { seconds: 40 }
          resources:
            limits:
              memory: 2Gi
            requests:
              cpu: "2"
              ephemeral-storage: 3328Mi
              memory: 1536Mi
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - { name: models, mountPath: /models, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: models
          emptyDir: {}
        - name: tmp
          emptyDir: {}
---
# Source: belay/templates/redis/stateful-set.yaml
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: belay-redis
  namespace: "belay"
  labels:
    app.kubernetes.io/name: belay
    app.kubernetes.io/instance: "belay"
    app.kubernetes.io/component: redis
    app.kubernetes.io/version: "0.3.0"
spec:
  serviceName: belay-redis
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: belay
      app.kubernetes.io/instance: "belay"
      app.kubernetes.io/component: redis
  template:
    metadata:
      labels:
        app.kubernetes.io/component: redis
        app.kubernetes.io/instance: belay
        app.kubernetes.io/name: belay
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        fsGroup: 1000
        runAsGroup: 1000
        runAsNonRoot: true
        runAsUser: 1000
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: redis
          image: "redis:7.2-alpine"
          imagePullPolicy: IfNotPresent
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          command:
            - sh
            - -ec
            - |
              case $REDIS_PASSWORD in "" | *[!A-Za-z0-9._~-]*)
                echo "REDIS_PASSWORD goes into a URL: use only letters, digits and . _ ~ -" >&2
                exit 1
              esac
              exec redis-server --dir /data --appendonly yes --save "" --requirepass "$REDIS_PASSWORD" \
                --maxmemory 402653184 --maxmemory-policy noeviction
          env:
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef:
                  name: "belay"
                  key: REDIS_PASSWORD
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
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 50m
              memory: 64Mi
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - { name: data, mountPath: /data }
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 1Gi
