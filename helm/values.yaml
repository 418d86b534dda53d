# docs/chart.md explains these values, with examples.

image:
  repository: belay # where you pushed the image
  tag: "" # default: the chart's appVersion
  pullPolicy: IfNotPresent
# The same with Parakeet in it, from docker/parakeet.Dockerfile. Without it, each engine downloads and converts the model.
parakeetImage:
  repository: "" # `tag` and `pullPolicy` default to those of `image`
# Only pools of `type: sherpa` use this one.
sherpaImage:
  repository: belay-sherpa
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# A Secret with BELAY_SECRET, and REDIS_PASSWORD or (for your own Redis) BELAY_REDIS_URL. Without it the chart makes
# one, which outlives the release. Argo CD, and anything else that runs `helm template`, must set it.
existingSecret: ""

clusterDomain: cluster.local
# How long the cluster's DNS may repeat an old answer. A recognizer that is told to stop serves until this has passed.
dnsCacheSeconds: 30

# For model downloads, files by URL and callbacks. Put an address with a password in a Secret, and use envFrom.
proxy:
  http: ""
  https: ""
  noProxy: [] # the chart adds the cluster's own names

podSecurityContext:
  runAsUser: 1000
  runAsGroup: 1000
  fsGroup: 1000

# The gateway's own configuration (auth, limits, session, cors, ...). The chart adds the ports, pools and Redis.
config: {}

gateway:
  replicas: 2
  preStopSeconds: 5 # keeps accepting while load balancers forget the pod
  # drainSeconds: caps how long it then serves its calls. The default is as long as a call may last
  resources:
    requests: { cpu: 250m, memory: 256Mi } # and ephemeral-storage for config.files.maxSpoolMiB
    limits: { memory: 1Gi }
  service:
    type: ClusterIP
    port: 8080
    annotations: {}
  autoscaling: # a HorizontalPodAutoscaler
    enabled: false
    minReplicas: 2
    maxReplicas: 10
    cpuPercent: 70
  tlsSecret: "" # a kubernetes.io/tls Secret: the API port then speaks only TLS
  watchConfig: false # running pods reload a changed config, pools included. Otherwise they are drained and replaced
  voiceModel: silero-vad # it is in the image. "": tell speech from noise by energy alone
  env: [] # OTEL_EXPORTER_OTLP_ENDPOINT, for one
  envFrom: []
  volumes: []
  volumeMounts: []
  # The gateway, each pool and Redis also take podAnnotations, podLabels, nodeSelector, tolerations, affinity and
  # priorityClassName. The gateway and each pool take runtimeClassName and serviceAccountName too.
# One pool for each model. A pool takes any key of poolDefaults. Set a pool to null to remove it.
pools:
  default:
    model: "" # parakeet at install. An upgrade keeps the model that is installed
defaultPool: default # serves a `model` that no pool claims

poolDefaults:
  type: engine # engine, sherpa (the stock C++ server) or external
  model: "" # a name from `belay model list`, hf:OWNER/REPO, or a folder under /models on `modelVolume`
  modelVolume: {} # any volume source. Without one, each pod downloads its model as it starts
  speakerModel: campplus # for `diarize`, on offline engines: downloaded if it can be, or a file under /models. "": none
  backends: [] # for `type: external`: ws://host:port
  replicas: 2
  # maxActiveConnections: calls on each pod. The default is what the engine announces
  image: {} # any keys of `image`, for this pool's recognizer
  # threads: the most for one decode. By default the pod's cores, up to 4
  args: []
  env: [] # HF_ENDPOINT, for a mirror of the model hub
  envFrom: []
  volumes: []
  volumeMounts: []
  startupSeconds: 600 # to load the model. Downloading and converting come first, and have no deadline
  config: {} # the pool's block in the gateway's configuration: aliases, languages, secondPass, ...
  resources:
    requests: {} # cpu, memory and ephemeral-storage default to suit the model. An engine keeps to its CPU request
    limits: { memory: 2Gi }
  pullResources: {} # for downloading and converting the model. Default: `resources`
  autoscaling: # a KEDA ScaledObject
    enabled: false
    prometheusUrl: ""
    minReplicas: 2
    maxReplicas: 10
    occupancyPercent: 70 # of the slots that new sessions may take
    loadPercent: 50 # of the time of offline engines that finals may take

redis:
  enabled: true # false: your own, from BELAY_REDIS_URL in existingSecret
  image:
    repository: redis
    tag: 7.2-alpine
    pullPolicy: IfNotPresent
  persistence:
    enabled: true
    size: 1Gi
    storageClass: "" # default: the cluster's
  resources:
    requests: { cpu: 50m, memory: 64Mi }
    limits: { memory: 512Mi } # three quarters of it are its maxmemory

networkPolicy:
  enabled: true
  clients: [] # peers that may reach the API. Empty: anyone
  scrapers: [] # peers that may reach the admin port and the engines, whose one port also serves /metrics
  restrictOutbound: false # true: gateways reach only DNS, the chart's pools and Redis, and `outbound`
  outbound: [] # egress rules, for config.outbound.allow, issuers, a collector, a proxy, ...

httpRoute:
  enabled: false
  parentRefs: []
  hostnames: []
  timeouts: {} # { request: 0s } where the controller accepts it

ingress:
  enabled: false
  className: ""
  host: ""
  tlsSecret: ""
  annotations: {}

serviceMonitor:
  enabled: false
  interval: 15s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
  finalizeP95Seconds: 0.15
  offlineFinalizeP95Seconds: 1 # where an offline model writes the finals
dashboard: # a ConfigMap for Grafana's sidecar
  enabled: false
  labels: { grafana_dashboard: "1" }

test:
  # Words that `helm test` must hear in the sample, from every pool that serves English.
  expect: hello
