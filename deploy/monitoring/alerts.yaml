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
          sum by (route) (rate(system_one_decisions_total{reason=~"ranker_timeout|ranker_error|breaker_open|overloaded|router_error"}[5m]))
            / sum by (route) (rate(system_one_decisions_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Route {{ $labels.route }} has no ranking for over 5% of its requests"
          description: The runner's log names the cause.

      - alert: SystemOneRouterError
        # A series starts at its first error, which increase() does not see. The second half does.
        expr: |
          sum by (route) (increase(system_one_decisions_total{reason="router_error"}[15m])) > 0
            or sum by (route) (
              system_one_decisions_total{reason="router_error"} > 0
                unless last_over_time(system_one_decisions_total{reason="router_error"}[1h] offset 15m)
            )
        labels: {severity: warning}
        annotations:
          summary: "The router hit a bug on route {{ $labels.route }}, and routed without a ranking"
          description: The runner's log has the traceback. Please report it.

      - alert: SystemOneBreakerOpen
        # Only a request closes a breaker. A route without traffic is left out, or it would fire forever.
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
        # A 200 that was no answer and a stream that broke count as 502, and a timeout as 504.
        expr: |
          sum by (route, llm_instance) (rate(system_one_attempts_total{status=~"429|5.."}[5m]))
            / sum by (route, llm_instance) (rate(system_one_attempts_total[5m])) > 0.2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.llm_instance }} fails over 20% of its calls on route {{ $labels.route }}"

      - alert: SystemOneInstanceCooling
        # A cooling instance gets only a few probes, so its share of failed calls can miss it.
        expr: |
          max by (route, llm_instance) (system_one_instance_cooling) == 1
            and on (route) sum by (route) (rate(system_one_decisions_total[5m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.llm_instance }} keeps failing, and stands last on route {{ $labels.route }}"

      - alert: SystemOneSpendJump
        # The 1 is the least spend in an hour that is worth an alert, in the currency of `price`.
        # A route needs spend from a day ago, or its first busy hour would count as a jump.
        expr: |
          sum by (route) (increase(system_one_spend_total[1h])) > 1
            and sum by (route) (increase(system_one_spend_total[1h]))
              > 3 * max_over_time(sum by (route) (increase(system_one_spend_total[1h]))[7d:30m] offset 2h)
            and sum by (route) (last_over_time(system_one_spend_total[6d] offset 1d))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Route {{ $labels.route }} spends over three times as much as in its dearest hour of the past week"
          description: "`apisixctl report --since 1h` shows the spend by instance and consumer."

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
