# Run with: promtool test rules alerts.test.yml
# Each alert is silent at first, and fires once its cause has lasted.
rule_files: [alerts.yml]

tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="moorage"}', values: '1 0 1 0x9'}
    promql_expr_test:
      - expr: &down 'count(ALERTS{alertname="MoorageDown",alertstate="firing"}) or vector(0)'
        eval_time: 4m
        exp_samples: [{value: 0}]
      - {expr: *down , eval_time: 6m, exp_samples: [{value: 1}]}

  - interval: 1m
    input_series:
      - {series: 'moorage_ready', values: '0 1 1 0x9'}
    promql_expr_test:
      - expr: &notready 'count(ALERTS{alertname="MoorageNotReady",alertstate="firing"}) or vector(0)'
        eval_time: 2m
        exp_samples: [{value: 0}]
      - {expr: *notready , eval_time: 5m, exp_samples: [{value: 1}]}

  - interval: 1m
    input_series:
      - {series: 'moorage_store_free_bytes', values: '9e9x4 5e8x30'}
      - {series: 'moorage_store_size_bytes', values: '1e6x35'}
    promql_expr_test:
      - expr: &disklow 'count(ALERTS{alertname="MoorageDiskLow",alertstate="firing"}) or vector(0)'
        eval_time: 12m
        exp_samples: [{value: 0}]
      - {expr: *disklow , eval_time: 16m, exp_samples: [{value: 1}]}

  - interval: 1m
    input_series:
      - {series: 'moorage_store_free_bytes', values: '9e9x35'}
      - {series: 'moorage_store_size_bytes', values: '8e9x4 1e10x30'}
    promql_expr_test:
      - expr: &disklow 'count(ALERTS{alertname="MoorageDiskLow",alertstate="firing"}) or vector(0)'
        eval_time: 12m
        exp_samples: [{value: 0}]
      - {expr: *disklow , eval_time: 16m, exp_samples: [{value: 1}]}

  - interval: 1m
    input_series:
      - {series: 'moorage_approval_oldest_age_seconds', values: '0+60x20'}
    promql_expr_test:
      - expr: &approvalwaiting 'count(ALERTS{alertname="MoorageApprovalWaiting",alertstate="firing"}) or vector(0)'
        eval_time: 10m
        exp_samples: [{value: 0}]
      - {expr: *approvalwaiting , eval_time: 11m, exp_samples: [{value: 1}]}

  - interval: 1m
    input_series:
      - {series: 'moorage_turns_stalled', values: '0 0 0 1x9'}
    promql_expr_test:
      - expr: &turnstalled 'count(ALERTS{alertname="MoorageTurnStalled",alertstate="firing"}) or vector(0)'
        eval_time: 3m
        exp_samples: [{value: 0}]
      - {expr: *turnstalled , eval_time: 5m, exp_samples: [{value: 1}]}

  - interval: 1m
    input_series:
      - {series: 'moorage_turns_total{agent="codex",outcome="success"}', values: '0+1x20'}
      - {series: 'moorage_turns_total{agent="codex",outcome="failure"}', values: '0x9 1x10'}
    promql_expr_test:
      - expr: &turnsfailing 'count(ALERTS{alertname="MoorageTurnsFailing",alertstate="firing"}) or vector(0)'
        eval_time: 9m
        exp_samples: [{value: 0}]
      - {expr: *turnsfailing , eval_time: 11m, exp_samples: [{value: 1}]}

  - interval: 1m
    input_series:
      - {series: 'moorage_agent_exits_total{agent="codex",reason="stopped"}', values: '0+1x20'}
      - {series: 'moorage_agent_exits_total{agent="codex",reason="died"}', values: '0x4 1x4 3x10'}
    promql_expr_test:
      - expr: &agentsdying 'count(ALERTS{alertname="MoorageAgentsDying",alertstate="firing"}) or vector(0)'
        eval_time: 9m
        exp_samples: [{value: 0}]
      - {expr: *agentsdying , eval_time: 11m, exp_samples: [{value: 1}]}

  - interval: 1m
    input_series:
      - {series: 'moorage_submissions_total{state="accepted"}', values: '0+1x20'}
      - {series: 'moorage_submissions_total{state="rejected"}', values: '0x9 1x10'}
    promql_expr_test:
      - expr: &messagesundelivered 'count(ALERTS{alertname="MoorageMessagesUndelivered",alertstate="firing"}) or vector(0)'
        eval_time: 9m
        exp_samples: [{value: 0}]
      - {expr: *messagesundelivered , eval_time: 11m, exp_samples: [{value: 1}]}

  - interval: 1m
    input_series:
      - {series: 'moorage_actor_restarts_total', values: '0x9 1x10'}
    promql_expr_test:
      - expr: &actorrestarted 'count(ALERTS{alertname="MoorageActorRestarted",alertstate="firing"}) or vector(0)'
        eval_time: 9m
        exp_samples: [{value: 0}]
      - {expr: *actorrestarted , eval_time: 11m, exp_samples: [{value: 1}]}

  - interval: 1m
    input_series:
      - {series: 'moorage_commit_duration_seconds_bucket{le="0.25"}', values: '0+10x15 150x20'}
      - {series: 'moorage_commit_duration_seconds_bucket{le="1"}', values: '0+10x36'}
      - {series: 'moorage_commit_duration_seconds_bucket{le="+Inf"}', values: '0+10x36'}
    promql_expr_test:
      - expr: &commitsslow 'count(ALERTS{alertname="MoorageCommitsSlow",alertstate="firing"}) or vector(0)'
        eval_time: 20m
        exp_samples: [{value: 0}]
      - {expr: *commitsslow , eval_time: 30m, exp_samples: [{value: 1}]}

  - interval: 1m
    input_series:
      - {series: 'moorage_guardian_reviews_total{status="approved"}', values: '0+5x15 75x20'}
      - {series: 'moorage_guardian_reviews_total{status="failed"}', values: '0x5 1x10 1+2x20'}
    promql_expr_test:
      - expr: &reviewsfailing 'count(ALERTS{alertname="MoorageReviewsFailing",alertstate="firing"}) or vector(0)'
        eval_time: 15m
        exp_samples: [{value: 0}]
      - {expr: *reviewsfailing , eval_time: 25m, exp_samples: [{value: 1}]}

  - interval: 1m
    input_series:
      - {series: 'moorage_goal_changes_total{status="complete"}', values: '0+1x20'}
      - {series: 'moorage_goal_changes_total{status="blocked"}', values: '0x9 1x10'}
    promql_expr_test:
      - expr: &goalstuck 'count(ALERTS{alertname="MoorageGoalStuck",alertstate="firing"}) or vector(0)'
        eval_time: 9m
        exp_samples: [{value: 0}]
      - {expr: *goalstuck , eval_time: 11m, exp_samples: [{value: 1}]}

  - interval: 1m
    input_series:
      - {series: 'moorage_cluster_connected', values: '1x20'}
      - {series: 'moorage_node_up{node="empty"}', values: '0x20'}
      - {series: 'moorage_node_agents{node="empty"}', values: '0x20'}
      - {series: 'moorage_node_up{node="busy"}', values: '1x9 0x10'}
      - {series: 'moorage_node_agents{node="busy"}', values: '3x20'}
    promql_expr_test:
      - expr: &nodelost 'count(ALERTS{alertname="MoorageNodeLost",alertstate="firing"}) or vector(0)'
        eval_time: 11m
        exp_samples: [{value: 0}]
      - {expr: *nodelost , eval_time: 13m, exp_samples: [{value: 1}]}

  - interval: 1m
    input_series:
      - {series: 'moorage_queue_paused{by="person"}', values: '1x5 0x15'}
      - {series: 'moorage_queue_paused{by="host"}', values: '0x9 1x10'}
    promql_expr_test:
      - expr: &queuepaused 'count(ALERTS{alertname="MoorageQueuePaused",alertstate="firing"}) or vector(0)'
        eval_time: 4m
        exp_samples: [{value: 0}]
      - {expr: *queuepaused , eval_time: 11m, exp_samples: [{value: 1}]}

  - interval: 1m
    input_series:
      - {series: 'moorage_landing_changes_total{state="landed"}', values: '0+1x20'}
      - {series: 'moorage_landing_changes_total{state="held"}', values: '0x9 1x10'}
    promql_expr_test:
      - expr: &landingstuck 'count(ALERTS{alertname="MoorageLandingStuck",alertstate="firing"}) or vector(0)'
        eval_time: 9m
        exp_samples: [{value: 0}]
      - {expr: *landingstuck , eval_time: 11m, exp_samples: [{value: 1}]}

  - interval: 1m
    input_series:
      - {series: 'moorage_spent_today_dollars{instance="uncapped"}', values: '500x10'}
      - {series: 'moorage_spent_today_dollars{instance="capped"}', values: '0+1x10'}
      - {series: 'moorage_daily_cap_dollars{instance="capped"}', values: '10x10'}
    promql_expr_test:
      - expr: &capnear 'count(ALERTS{alertname="MoorageDailyCapNear",alertstate="firing"}) or vector(0)'
        eval_time: 7m
        exp_samples: [{value: 0}]
      - {expr: *capnear , eval_time: 8m, exp_samples: [{value: 1}]}
      - {expr: *capnear , eval_time: 10m, exp_samples: [{value: 0}]}
      - expr: &capreached 'count(ALERTS{alertname="MoorageDailyCapReached",alertstate="firing"}) or vector(0)'
        eval_time: 9m
        exp_samples: [{value: 0}]
      - {expr: *capreached , eval_time: 10m, exp_samples: [{value: 1}]}

  - interval: 1m
    input_series:
      - {series: 'moorage_quota_used_ratio{window="five_hour"}', values: '0.85x4 0.95x5'}
      - {series: 'moorage_quota_used_ratio{window="seven_day"}', values: '0.3x10'}
    promql_expr_test:
      - expr: &quotanear 'count(ALERTS{alertname="MoorageQuotaNearlySpent",alertstate="firing"}) or vector(0)'
        eval_time: 4m
        exp_samples: [{value: 0}]
      - {expr: *quotanear , eval_time: 6m, exp_samples: [{value: 1}]}
