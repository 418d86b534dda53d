# Two gateways, three engines and two stock servers, small enough for one 2-core node even in mid-rollout.
poolDefaults:
  model: callsign
  resources: &small
    requests: { cpu: 20m, memory: 128Mi }
pools:
  default:
    model: callsign
    replicas: 3
  stock:
    type: sherpa
    maxActiveConnections: 24 # one server's are in reserve
    config: { chunkMs: 320, windowMs: 470, leadInMs: 0 }
gateway:
  resources: *small
redis:
  resources: *small
networkPolicy:
  scrapers:
    - podSelector:
        matchLabels: { app: prometheus }
test:
  expect: hello three nine delta five five five one thanks goodbye
