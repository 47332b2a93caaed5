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
