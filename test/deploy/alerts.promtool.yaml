# Each alert stays quiet through something routine, and then fires. chart.slow.ts renders rules.json beside a copy.
rule_files: [rules.json]
evaluation_interval: 1m
tests:
  - name: one gateway down is not an outage, and both are
    interval: 1m
    input_series:
      - series: 'up{namespace="stt", job="belay-admin", pod="a"}'
        values: 1x4 0x20
      - series: 'up{namespace="stt", job="belay-admin", pod="b"}'
        values: 1x9 0x15
    promql_expr_test:
      - expr: &BelayNoGateway 'count by (pool) (ALERTS{alertname="BelayNoGateway", alertstate="firing"})'
        eval_time: 9m
        exp_samples: []
      - expr: *BelayNoGateway
        eval_time: 13m
        exp_samples: [{ labels: "{}", value: 1 }]

  - name: a full backend still decodes
    interval: 1m
    input_series:
      - series: 'belay_backends{namespace="stt", job="belay-admin", pod="a", pool="en", state="healthy"}'
        values: 1x2 0x20
      - series: 'belay_backends{namespace="stt", job="belay-admin", pod="a", pool="en", state="full"}'
        values: 1x9 0x15
      - series: 'belay_backends{namespace="stt", job="belay-admin", pod="a", pool="en", state="ejected"}'
        values: 0x9 2x15
    promql_expr_test:
      - expr: &BelayPoolDown 'count by (pool) (ALERTS{alertname="BelayPoolDown", alertstate="firing"})'
        eval_time: 9m
        exp_samples: []
      - expr: *BelayPoolDown
        eval_time: 12m
        exp_samples: [{ labels: '{pool="en"}', value: 1 }]

  - name: any gap counts
    interval: 1m
    input_series:
      - series: 'belay_gap_seconds_total{namespace="stt", job="belay-admin", pod="a", pool="en"}'
        values: 0x9 0.3x10
    promql_expr_test:
      - expr: &BelayLosingAudio 'count by (pool) (ALERTS{alertname="BelayLosingAudio", alertstate="firing"})'
        eval_time: 9m
        exp_samples: []
      - expr: *BelayLosingAudio
        eval_time: 11m
        exp_samples: [{ labels: '{pool="en"}', value: 1 }]

  - name: a client's own fault does not count
    interval: 1m
    input_series:
      - series: 'belay_sessions_ended_total{namespace="stt", job="belay-admin", pod="a", pool="en", outcome="DATA-0000"}'
        values: 0+5x20
      - series: 'belay_sessions_ended_total{namespace="stt", job="belay-admin", pod="a", pool="en", outcome="INTERNAL"}'
        values: 0x9 1x10
    promql_expr_test:
      - expr: &BelaySessionsFailing 'count by (pool) (ALERTS{alertname="BelaySessionsFailing", alertstate="firing"})'
        eval_time: 9m
        exp_samples: []
      - expr: *BelaySessionsFailing
        eval_time: 11m
        exp_samples: [{ labels: '{pool="en"}', value: 1 }]

  - name: bad tokens and a single burst do not count
    interval: 1m
    input_series:
      - series: 'belay_refusals_total{namespace="stt", job="belay-admin", pod="a", reason="INVALID_AUTH"}'
        values: 0+50x30
      - series: 'belay_refusals_total{namespace="stt", job="belay-admin", pod="a", reason="NO_CAPACITY"}'
        values: 0 9x9 10+5x20
    promql_expr_test:
      - expr: &BelayRefusingCalls 'count by (pool) (ALERTS{alertname="BelayRefusingCalls", alertstate="firing"})'
        eval_time: 7m
        exp_samples: []
      - expr: *BelayRefusingCalls
        eval_time: 18m
        exp_samples: [{ labels: "{}", value: 1 }]

  - name: reserved slots are not room, and two gateways count the pool once
    interval: 1m
    input_series:
      - series: 'belay_slots{namespace="stt", job="belay-admin", pod="a", pool="en", state="used"}'
        values: 20x14 33x20
      - series: 'belay_slots{namespace="stt", job="belay-admin", pod="a", pool="en", state="free"}'
        values: 16x14 3x20
      - series: 'belay_slots{namespace="stt", job="belay-admin", pod="a", pool="en", state="reserved"}'
        values: 12x35
      - series: 'belay_slots{namespace="stt", job="belay-admin", pod="b", pool="en", state="used"}'
        values: 20x14 33x20
      - series: 'belay_slots{namespace="stt", job="belay-admin", pod="b", pool="en", state="free"}'
        values: 16x14 3x20
      - series: 'belay_slots{namespace="stt", job="belay-admin", pod="b", pool="en", state="reserved"}'
        values: 12x35
    promql_expr_test:
      - expr: &BelayPoolNearlyFull 'count by (pool) (ALERTS{alertname="BelayPoolNearlyFull", alertstate="firing"})'
        eval_time: 14m
        exp_samples: []
      - expr: *BelayPoolNearlyFull
        eval_time: 26m
        exp_samples: [{ labels: '{pool="en"}', value: 1 }]

  - name: the slowest twentieth decides
    interval: 1m
    input_series:
      - series: 'belay_finalize_seconds_bucket{namespace="stt", job="belay-admin", pod="a", pool="en", le="0.1"}'
        values: 0+99x15 1565+80x20
      - series: 'belay_finalize_seconds_bucket{namespace="stt", job="belay-admin", pod="a", pool="en", le="0.5"}'
        values: 0+100x36
      - series: 'belay_finalize_seconds_bucket{namespace="stt", job="belay-admin", pod="a", pool="en", le="+Inf"}'
        values: 0+100x36
    promql_expr_test:
      - expr: &BelayFinalizeSlow 'count by (pool) (ALERTS{alertname="BelayFinalizeSlow", alertstate="firing"})'
        eval_time: 15m
        exp_samples: []
      - expr: *BelayFinalizeSlow
        eval_time: 32m
        exp_samples: [{ labels: '{pool="en"}', value: 1 }]

  - name: an offline pool may take half a second, but not two
    interval: 1m
    input_series:
      - series: 'belay_finalize_seconds_bucket{namespace="stt", job="belay-admin", pod="a", pool="parakeet", le="0.5"}'
        values: 0+99x15 1565+80x20
      - series: 'belay_finalize_seconds_bucket{namespace="stt", job="belay-admin", pod="a", pool="parakeet", le="2.5"}'
        values: 0+100x36
      - series: 'belay_finalize_seconds_bucket{namespace="stt", job="belay-admin", pod="a", pool="parakeet", le="+Inf"}'
        values: 0+100x36
    promql_expr_test:
      - expr: *BelayFinalizeSlow
        eval_time: 15m
        exp_samples: []
      - expr: *BelayFinalizeSlow
        eval_time: 32m
        exp_samples: [{ labels: '{pool="parakeet"}', value: 1 }]

  - name: files may wait for an engine, and finals may not
    interval: 1m
    input_series:
      - series: 'belay_engine_queue_seconds_bucket{namespace="stt", job="belay-pool-en", rank="file", le="0.25"}'
        values: 0x36
      - series: 'belay_engine_queue_seconds_bucket{namespace="stt", job="belay-pool-en", rank="file", le="2.5"}'
        values: 0+100x36
      - series: 'belay_engine_queue_seconds_bucket{namespace="stt", job="belay-pool-en", rank="file", le="+Inf"}'
        values: 0+100x36
      - series: 'belay_engine_queue_seconds_bucket{namespace="stt", job="belay-pool-en", rank="answer", le="0.25"}'
        values: 0+99x15 1565+80x20
      - series: 'belay_engine_queue_seconds_bucket{namespace="stt", job="belay-pool-en", rank="answer", le="2.5"}'
        values: 0+100x36
      - series: 'belay_engine_queue_seconds_bucket{namespace="stt", job="belay-pool-en", rank="answer", le="+Inf"}'
        values: 0+100x36
    promql_expr_test:
      - expr: &BelayAnswersQueueing 'count by (job) (ALERTS{alertname="BelayAnswersQueueing", alertstate="firing"})'
        eval_time: 15m
        exp_samples: []
      - expr: *BelayAnswersQueueing
        eval_time: 32m
        exp_samples: [{ labels: '{job="belay-pool-en"}', value: 1 }]

  - name: a tenant without its plan is named once, however many gateways refuse it
    interval: 1m
    input_series:
      - series: 'belay_missing_plan{namespace="stt", job="belay-admin", pod="a", tenant="acme", plan="gold"}'
        values: _x5 1x10
      - series: 'belay_missing_plan{namespace="stt", job="belay-admin", pod="b", tenant="acme", plan="gold"}'
        values: _x5 1x10
    promql_expr_test:
      - expr: &BelayPlanMissing 'count by (tenant, plan) (ALERTS{alertname="BelayPlanMissing", alertstate="firing"})'
        eval_time: 4m
        exp_samples: []
      - expr: *BelayPlanMissing
        eval_time: 7m
        exp_samples: [{ labels: '{tenant="acme", plan="gold"}', value: 1 }]

  - name: a gateway may take a moment to read the rules
    interval: 1m
    input_series:
      - series: 'belay_rules_known{namespace="stt", job="belay-admin", pod="a"}'
        values: 0 1x20
      - series: 'belay_rules_known{namespace="stt", job="belay-admin", pod="b"}'
        values: _x9 0x10
    promql_expr_test:
      - expr: &BelayRulesUnknown 'count by (pool) (ALERTS{alertname="BelayRulesUnknown", alertstate="firing"})'
        eval_time: 2m
        exp_samples: []
      - expr: *BelayRulesUnknown
        eval_time: 13m
        exp_samples: [{ labels: "{}", value: 1 }]

  - name: a short ejection is routine
    interval: 1m
    input_series:
      - series: 'belay_backends{namespace="stt", job="belay-admin", pod="a", pool="en", state="ejected"}'
        values: 1x3 0x5 1x20
    promql_expr_test:
      - expr: &BelayBackendEjected 'count by (pool) (ALERTS{alertname="BelayBackendEjected", alertstate="firing"})'
        eval_time: 3m
        exp_samples: []
      - expr: *BelayBackendEjected
        eval_time: 21m
        exp_samples: [{ labels: '{pool="en"}', value: 1 }]

  - name: a restart of Redis is routine
    interval: 1m
    input_series:
      - series: 'belay_store_up{namespace="stt", job="belay-admin", pod="a"}'
        values: 1 0 1x7 0x10
      - series: 'belay_store_up{namespace="stt", job="belay-admin", pod="b"}'
        values: 1x20
    promql_expr_test:
      - expr: &BelayRedisUnreachable 'count by (pool) (ALERTS{alertname="BelayRedisUnreachable", alertstate="firing"})'
        eval_time: 2m
        exp_samples: []
      - expr: *BelayRedisUnreachable
        eval_time: 13m
        exp_samples: [{ labels: "{}", value: 1 }]

  - name: a config that is taken at the second try is routine
    interval: 1m
    input_series:
      - series: 'belay_last_reload_ok{namespace="stt", job="belay-admin", pod="a"}'
        values: 1 0 0 1x5 0x10
      - series: 'belay_last_reload_ok{namespace="stt", job="belay-admin", pod="b"}'
        values: 1x20
    promql_expr_test:
      - expr: &BelayConfigRefused 'count by (pool) (ALERTS{alertname="BelayConfigRefused", alertstate="firing"})'
        eval_time: 2m
        exp_samples: []
      - expr: *BelayConfigRefused
        eval_time: 16m
        exp_samples: [{ labels: "{}", value: 1 }]
