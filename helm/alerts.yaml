# The PrometheusRule's alerts. The chart fills in the words in capitals.
- alert: BelayNoGateway
  expr: absent(up{GATEWAYS} == 1)
  for: 2m
  labels: { severity: critical }
  annotations:
    summary: No gateway answers Prometheus.
    description: Look at the gateway pods. If they are serving, look at networkPolicy.scrapers.
- alert: BelayPoolDown
  expr: max by (namespace, pool) (sum by (namespace, pool, pod) (belay_backends{GATEWAYS, state=~"healthy|full|draining"})) == 0
  for: 1m
  labels: { severity: critical }
  annotations:
    summary: Pool {{ $labels.pool }} has no backend that decodes.
    description: GET /admin/backends gives each backend's reason.
- alert: BelayLosingAudio
  expr: sum by (namespace, pool) (increase(belay_gap_seconds_total{GATEWAYS}[10m])) > 0
  labels: { severity: critical }
  annotations:
    summary: Pool {{ $labels.pool }} left {{ $value | humanize }} s of speech untranscribed.
    description: Its backends are failing or too slow, and clients were told of gaps.
- alert: BelaySessionsFailing
  expr: sum by (namespace, pool) (increase(belay_sessions_ended_total{GATEWAYS, outcome=~"INTERNAL|NO_BACKEND"}[10m])) > 0
  labels: { severity: critical }
  annotations:
    summary: Calls on pool {{ $labels.pool }} were cut through no fault of the client.
    description: The gateways log one line, with its outcome, for each session.
- alert: BelayRefusingCalls
  expr: sum by (namespace) (rate(belay_refusals_total{GATEWAYS, reason=~"NO_CAPACITY|NO_BACKEND"}[2m])) > 0
  for: 5m
  labels: { severity: critical }
  annotations:
    summary: New calls get 503 for want of a slot.
    description: Add replicas to the pool that is full.
- alert: BelayPlanMissing
  expr: max by (namespace, tenant, plan) (belay_missing_plan{GATEWAYS}) > 0
  for: 1m
  labels: { severity: critical }
  annotations:
    summary: Tenant {{ $labels.tenant }} is refused, because its plan {{ $labels.plan }} is not in the config.
    description: Put the plan back in config.limits.plans, or give the tenant another with belay admin tenants set.
- alert: BelayRulesUnknown
  expr: min by (namespace) (belay_rules_known{GATEWAYS}) == 0
  for: 2m
  labels: { severity: critical }
  annotations:
    summary: A gateway has not read the tenants' rules, and serves nobody.
    description: It needs Redis once. Do not restart the other gateways, which serve from their copies.
- alert: BelayPoolNearlyFull
  expr: >-
    sum by (namespace, pool) (belay_slots{GATEWAYS, state="used"})
    / sum by (namespace, pool) (belay_slots{GATEWAYS, state=~"used|free"}) > 0.85
  for: 10m
  labels: { severity: warning }
  annotations:
    summary: Pool {{ $labels.pool }} has {{ $value | humanizePercentage }} of its admissible slots in use.
    description: Add replicas, or raise the autoscaler's maximum.
- alert: BelayFinalizeSlow
  expr: >-
    histogram_quantile(0.95, sum by (namespace, pool, le) (rate(belay_finalize_seconds_bucket{GATEWAYS, pool!~"OFFLINE_POOLS"}[5m]))) > STREAMING_P95
    or histogram_quantile(0.95, sum by (namespace, pool, le) (rate(belay_finalize_seconds_bucket{GATEWAYS}[5m]))) > OFFLINE_P95
  for: 10m
  labels: { severity: warning }
  annotations:
    summary: Finalize p95 on pool {{ $labels.pool }} is {{ $value | humanizeDuration }}.
    description: Give its pods more CPU, or fewer streams each.
- alert: BelayAnswersQueueing
  expr: histogram_quantile(0.95, sum by (namespace, job, le) (rate(belay_engine_queue_seconds_bucket{ENGINES, rank="answer"}[5m]))) > 0.5
  for: 10m
  labels: { severity: warning }
  annotations:
    summary: One final in twenty waits {{ $value | humanizeDuration }} for an engine of {{ $labels.job }}.
    description: Its callers talk more than it can decode. Add replicas, or raise its CPU request.
- alert: BelayBackendEjected
  expr: max by (namespace, pool) (belay_backends{GATEWAYS, state="ejected"}) > 0
  for: 10m
  labels: { severity: warning }
  annotations:
    summary: A backend of pool {{ $labels.pool }} keeps failing.
    description: GET /admin/backends names it and gives the reason.
- alert: BelayRedisUnreachable
  expr: min by (namespace) (belay_store_up{GATEWAYS}) == 0
  for: 2m
  labels: { severity: warning }
  annotations:
    summary: A gateway cannot reach Redis.
    description: Calls go on, but limits are approximate and usage is held in the gateway's memory.
- alert: BelayConfigRefused
  expr: min by (namespace) (belay_last_reload_ok{GATEWAYS}) == 0
  for: 5m
  labels: { severity: warning }
  annotations:
    summary: A gateway has refused its new config, and runs on the old.
    description: Its log line "config not reloaded" gives the reason. It may fail at its next start.
