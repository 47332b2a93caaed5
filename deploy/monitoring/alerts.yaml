groups:
  - name: system-one
    rules:
      - alert: SystemOneRunnerUnavailable
        expr: sum by (route) (rate(apisix_system_one_runner_unavailable_total[2m])) > 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "Route {{ $labels.route }} gets no plans, so the fallback takes its traffic"
          description: Run `apisixctl doctor`. APISIX's error log names the cause.

      - alert: SystemOneFailingOpen
        expr: |
          sum by (route) (rate(system_one_decisions_total{reason=~"ranker_timeout|ranker_error|breaker_open|overloaded"}[5m]))
            / sum by (route) (rate(system_one_decisions_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Route {{ $labels.route }} has no ranking for over 5% of its requests"
          description: The runner's log names the cause.

      - alert: SystemOneBreakerOpen
        # Only a request closes a breaker, so that of a deleted or idle route stays open.
        expr: |
          max by (route, ranker) (system_one_breaker_open) == 1
            and on (route) sum by (route) (rate(system_one_decisions_total[5m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.ranker }} ranker of route {{ $labels.route }} is down"

      - alert: SystemOneSlowDecisions
        expr: |
          histogram_quantile(0.95, sum by (route, le) (rate(system_one_decision_seconds_bucket[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One in 20 decisions of route {{ $labels.route }} takes over a second"

      - alert: SystemOneInstanceFailing
        expr: |
          sum by (route, llm_instance) (rate(system_one_attempts_total{status=~"429|5.."}[5m]))
            / sum by (route, llm_instance) (rate(system_one_attempts_total[5m])) > 0.2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.llm_instance }} fails over 20% of its calls on route {{ $labels.route }}"

      - alert: SystemOneRedisErrors
        expr: sum(rate(system_one_memory_errors_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Redis fails, so conversations may change instance between processes

      - alert: SystemOneLogLinesLost
        expr: sum(rate(system_one_log_lines_lost_total[5m])) > 0
        labels: {severity: warning}
        annotations:
          summary: The decision log loses lines; its disk may be full
