# Example Prometheus rules. Set the numbers from your own traffic and conversion rates.
groups:
  - name: upperhand
    rules:
      # Every instance reports the same counts by experiment, so take their maximum, not their sum.
      # At a conversion rate of 1%, 1,000 decisions bring no reward once in 23,000 times.
      - alert: UpperhandRewardsStopped
        expr: |
          max by (experiment) (increase(upperhand_experiment_decisions_total[1h])) > 1000
          and max by (experiment) (increase(upperhand_experiment_rewards_total[1h])) == 0
        for: 15m
        annotations:
          summary: "{{ $labels.experiment }} makes decisions, but no reward has come for an hour"

      - alert: UpperhandTrafficStopped
        expr: |
          max by (experiment) (increase(upperhand_experiment_decisions_total[1h])) == 0
          and max by (experiment) (increase(upperhand_experiment_decisions_total[1h] offset 1d)) > 100
          and max by (experiment) (upperhand_experiment_running) == 1
        annotations:
          summary: "{{ $labels.experiment }} had traffic at this time yesterday, and has none now"

      - alert: UpperhandFallingBack
        expr: sum(increase(upperhand_fallbacks_total[2m])) > 0
        for: 5m
        annotations:
          summary: Redis cannot serve, so visitors get the control

      - alert: UpperhandRefusingRewards
        expr: |
          sum by (code) (
            increase(upperhand_refusals_total{code=~"reward_out_of_range|decision_expired"}[1h])
          ) > 10
        annotations:
          summary: "Rewards are refused as {{ $labels.code }}, so a range or window is too small"
