# Example alerts for Prometheus, on the hub's metrics. List this file under rule_files.
groups:
  - name: tillsign
    rules:
      - alert: HubCutOff
        expr: tillsign_broker_connected == 0 or absent(tillsign_broker_connected)
        for: 5m
        labels: {severity: page}
        annotations: {summary: "The coordinator is down, or cannot reach its broker"}
      - alert: PromiseMissed
        expr: tillsign_rate_measured{rate!="genuine_rejected"} > tillsign_rate_promised
        for: 1h
        labels: {severity: page}
        annotations: {summary: "Drills show more {{ $labels.rate }} than the policy allows"}
      - alert: FraudAccepted
        expr: >
          sum by (model) (increase(tillsign_till_fraud_total[1d]))
          > 5 + 3 * sum by (model) (increase(tillsign_till_fraud_total[14d])) / 14
        labels: {severity: page}
        annotations: {summary: "Far more accepted signatures than usual were reported as forged"}
      - alert: TillCloned
        expr: tillsign_till_info{state="cloned"} == 1
        labels: {severity: page}
        annotations: {summary: "Two machines use the credentials of {{ $labels.till }}"}
      - alert: ManyReviews
        expr: >
          sum by (model) (increase(tillsign_till_verdicts_total{decision="review"}[1d]))
          > 20 + 0.2 * sum by (model) (increase(tillsign_till_verdicts_total[1d]))
        for: 1h
        labels: {severity: ticket}
        annotations: {summary: "Over a fifth of the {{ $labels.model }} verdicts need a review"}
      - alert: TillStandsOut
        expr: tillsign_till_stands_out
        for: 6h
        labels: {severity: ticket}
        annotations: {summary: "{{ $labels.till }} is unlike the others in its {{ $labels.measure }}"}
      - alert: TillOffline
        expr: tillsign_till_online == 0
        for: 3d
        labels: {severity: ticket}
        annotations: {summary: "{{ $labels.till }} has been offline for three days"}
      - alert: TillProblem
        expr: tillsign_till_problem == 1
        for: 1h
        labels: {severity: ticket}
        annotations: {summary: "{{ $labels.till }}: {{ $labels.problem }}"}
      - alert: ReleaseWithdrawn
        expr: delta(tillsign_release_withdrawn[1d]) > 0
        labels: {severity: ticket}
        annotations: {summary: "A {{ $labels.model }} release was rolled back"}
      - alert: TrialUndecided
        expr: tillsign_trial_seconds > 7 * 86400
        labels: {severity: ticket}
        annotations: {summary: "A {{ $labels.model }} release has been on trial for a week"}
      - alert: ErasureWaiting
        expr: tillsign_erasure_wait_seconds > 7 * 86400
        labels: {severity: ticket}
        annotations: {summary: "A till has not confirmed an erasure for a week"}
