rule_files: [../../deploy/monitoring/alerts.yaml]
tests:
  - interval: 30s
    input_series:
      - {series: 'apisix_system_one_runner_unavailable_total{route="dead"}', values: 1+10x40}
      - {series: 'apisix_system_one_runner_unavailable_total{route="blip"}', values: 3+0x40}
      - {series: 'system_one_decisions_total{route="bad",reason="ranked"}', values: 0+90x40}
      - {series: 'system_one_decisions_total{route="bad",reason="breaker_open"}', values: 0+10x40}
      - {series: 'system_one_decisions_total{route="fine",reason="ranked"}', values: 0+99x40}
      - {series: 'system_one_decisions_total{route="fine",reason="ranker_error"}', values: 0+1x40}
      - {series: 'system_one_decisions_total{route="gone",reason="breaker_open"}', values: 9+0x40}
      - {series: 'system_one_breaker_open{route="bad",ranker="system_one"}', values: 1+0x40}
      - {series: 'system_one_breaker_open{route="gone",ranker="system_one"}', values: 1+0x40}
    alert_rule_test:
      - eval_time: 10m
        alertname: SystemOneBreakerOpen
        exp_alerts:
          - exp_labels: {route: bad, ranker: system_one, severity: warning}
            exp_annotations:
              summary: The system_one ranker of route bad is down
      - eval_time: 5m
        alertname: SystemOneRunnerUnavailable
        exp_alerts:
          - exp_labels: {route: dead, severity: critical}
            exp_annotations:
              summary: Route dead gets no plans, so the fallback takes its traffic
              description: Run `apisixctl doctor`. APISIX's error log names the cause.
      - eval_time: 18m
        alertname: SystemOneFailingOpen
        exp_alerts:
          - exp_labels: {route: bad, severity: warning}
            exp_annotations:
              summary: Route bad has no ranking for over 5% of its requests
              description: The runner's log names the cause.

  - name: a bug in the router is seen from its first time, and only for a while
    interval: 1m
    input_series:
      - {series: 'system_one_decisions_total{route="once",reason="router_error"}', values: _x30 1+0x60}
      - {series: 'system_one_decisions_total{route="again",reason="router_error"}', values: 4+0x30 5+0x60}
      - {series: 'system_one_decisions_total{route="past",reason="router_error"}', values: 4+0x90}
    alert_rule_test:
      - eval_time: 35m
        alertname: SystemOneRouterError
        exp_alerts:
          - exp_labels: {route: once, severity: warning}
            exp_annotations:
              summary: The router hit a bug on route once, and routed without a ranking
              description: The runner's log has the traceback. Please report it.
          - exp_labels: {route: again, severity: warning}
            exp_annotations:
              summary: The router hit a bug on route again, and routed without a ranking
              description: The runner's log has the traceback. Please report it.
      - {eval_time: 60m, alertname: SystemOneRouterError, exp_alerts: []}

  - name: failing and cooling instances
    interval: 1m
    input_series:
      - {series: 'system_one_decisions_total{route="chat",reason="ranked"}', values: 0+10x30}
      - {series: 'system_one_decisions_total{route="idle",reason="ranked"}', values: 5+0x30}
      - {series: 'system_one_instance_cooling{route="chat",llm_instance="dead"}', values: 1+0x30}
      - {series: 'system_one_instance_cooling{route="chat",llm_instance="blip"}', values: 0+0x12 1 1 0+0x15}
      - {series: 'system_one_instance_cooling{route="idle",llm_instance="dead"}', values: 1+0x30}
      - {series: 'system_one_attempts_total{route="chat",llm_instance="empty",status="200"}', values: 0+6x30}
      - {series: 'system_one_attempts_total{route="chat",llm_instance="empty",status="502"}', values: 0+4x30}
      - {series: 'system_one_attempts_total{route="chat",llm_instance="picky",status="400"}', values: 0+9x30}
    alert_rule_test:
      - eval_time: 14m
        alertname: SystemOneInstanceCooling
        exp_alerts:
          - exp_labels: {route: chat, llm_instance: dead, severity: warning}
            exp_annotations:
              summary: dead keeps failing, and stands last on route chat
      - eval_time: 14m
        alertname: SystemOneInstanceFailing
        exp_alerts:
          - exp_labels: {route: chat, llm_instance: empty, severity: warning}
            exp_annotations:
              summary: empty fails over 20% of its calls on route chat

  - name: spend that jumps, but not spend that is steady, tiny or new
    interval: 5m
    input_series:
      - {series: 'system_one_spend_total{route="jump",llm_instance="a"}', values: 0+1x300 310+10x24}
      - {series: 'system_one_spend_total{route="steady",llm_instance="a"}', values: 0+10x325}
      - {series: 'system_one_spend_total{route="tiny",llm_instance="a"}', values: 0+0.001x300 0.31+0.01x24}
      - {series: 'system_one_spend_total{route="new",llm_instance="a"}', values: _x240 0+1x60 70+10x24}
    alert_rule_test:
      - {eval_time: 25h, alertname: SystemOneSpendJump, exp_alerts: []}
      - eval_time: 26h
        alertname: SystemOneSpendJump
        exp_alerts:
          - exp_labels: {route: jump, severity: warning}
            exp_annotations:
              summary: Route jump spends over three times as much as in its dearest hour of the past week
              description: "`apisixctl report --since 1h` shows the spend by instance and consumer."
