# The scrape job must be named onecab, and give each node the label region.
groups:
  - name: onecab-indicators
    rules:
      # Each node counts from its region's database, so a sum would count twice.
      - record: region:onecab_duplicate_active_trips:max
        expr: max by (region) (onecab_duplicate_active_trips)

      - record: region_city_role:onecab_book_requests:rate5m
        expr: sum by (region, city, role) (rate(onecab_book_requests_total[5m]))

      # An outcome has no series until it first happens; "or" puts a 0 in its place.
      - record: region_city_role:onecab_owner_success:ratio_rate5m
        expr: |
          1 - (
            sum by (region, city, role) (rate(onecab_book_requests_total{outcome=~"owner_unreachable|outcome_unknown|overloaded|unavailable|deadline_exceeded|canceled"}[5m]))
            or 0 * region_city_role:onecab_book_requests:rate5m
          ) / (region_city_role:onecab_book_requests:rate5m{role="owner"} > 0)

      - record: region_city_role:onecab_secondary_rejects:ratio_rate5m
        expr: |
          (
            sum by (region, city, role) (rate(onecab_book_requests_total{outcome=~"owner_unreachable|outcome_unknown"}[5m]))
            or 0 * region_city_role:onecab_book_requests:rate5m
          ) / (region_city_role:onecab_book_requests:rate5m{role="secondary"} > 0)

      - record: region_city:onecab_match_seconds:p90_5m
        expr: histogram_quantile(0.9, sum by (region, city, le) (rate(onecab_match_seconds_bucket[5m])))

  - name: onecab-alerts
    rules:
      - alert: OnecabDuplicateTrips
        expr: region:onecab_duplicate_active_trips:max > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.region }} holds {{ $value }} riders with two cabs."
          runbook_url: https://github.com/onecab/onecab/blob/main/docs/runbooks.md#read-a-heal

      - alert: OnecabBookingsFailing
        expr: region_city_role:onecab_owner_success:ratio_rate5m < 0.99
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Only {{ $value | humanizePercentage }} of bookings in {{ $labels.city }} succeed in {{ $labels.region }}."
          runbook_url: https://github.com/onecab/onecab/blob/main/docs/operations.md#bookings-fail

      - alert: OnecabBookingsRejected
        expr: region_city_role:onecab_secondary_rejects:ratio_rate5m > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.region }} rejects {{ $value | humanizePercentage }} of bookings in {{ $labels.city }}, whose owner is out of reach."
          runbook_url: https://github.com/onecab/onecab/blob/main/docs/runbooks.md#fail-over

      - alert: OnecabNothingMatches
        expr: |
          sum by (region, city) (rate(onecab_book_requests_total{role="owner", outcome="booked"}[5m])) > 0
          unless sum by (region, city) (rate(onecab_match_seconds_count[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.city }} takes bookings in {{ $labels.region }}, and none gets a driver."
          runbook_url: https://github.com/onecab/onecab/blob/main/docs/operations.md#rides-get-no-driver

      - alert: OnecabMatchingSlow
        expr: region_city:onecab_match_seconds:p90_5m > 60
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A tenth of riders in {{ $labels.city }} wait over a minute for a driver."
          runbook_url: https://github.com/onecab/onecab/blob/main/docs/operations.md#rides-get-no-driver

      - alert: OnecabRegionDown
        expr: max by (region) (up{job="onecab"}) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No node of {{ $labels.region }} answers."
          runbook_url: https://github.com/onecab/onecab/blob/main/docs/runbooks.md#fail-over

      - alert: OnecabNodeDown
        expr: up{job="onecab"} == 0 and on (region) up{job="onecab"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} of {{ $labels.region }} does not answer."
          runbook_url: https://github.com/onecab/onecab/blob/main/docs/operations.md#a-node-is-down

      - alert: OnecabNotScraped
        expr: absent(up{job="onecab"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Prometheus finds no node to scrape."
          runbook_url: https://github.com/onecab/onecab/blob/main/docs/operations.md#a-node-is-down

      # A full disk fails only some commits, so the gauge may flap.
      - alert: OnecabCannotCommit
        expr: avg_over_time(onecab_can_commit[1m]) < 0.9
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} of {{ $labels.region }} cannot commit."
          runbook_url: https://github.com/onecab/onecab/blob/main/docs/runbooks.md#cannot_commit

      - alert: OnecabRedisUnreachable
        expr: onecab_redis_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} of {{ $labels.region }} cannot use Redis, so rides get no driver."
          runbook_url: https://github.com/onecab/onecab/blob/main/docs/runbooks.md#redis_unreachable

      - alert: OnecabClockSkew
        expr: max by (region) (abs(onecab_clock_offset_seconds) or abs(onecab_peer_clock_offset_seconds)) > 2
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "A clock differs from that of {{ $labels.region }} by {{ $value | humanizeDuration }}."
          runbook_url: https://github.com/onecab/onecab/blob/main/docs/runbooks.md#clock_skew

      # A node leaves out a gauge that it cannot read.
      - alert: OnecabDatabaseUnreadable
        expr: up{job="onecab"} == 1 unless onecab_open_conflicts
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot read the database of {{ $labels.region }}."
          runbook_url: https://github.com/onecab/onecab/blob/main/docs/operations.md#a-node-cannot-read-postgresql

      - alert: OnecabPeerUnreachable
        expr: min by (region, peer) (onecab_peer_reachable) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.region }} does not hear {{ $labels.peer }}."
          runbook_url: https://github.com/onecab/onecab/blob/main/docs/operations.md#a-peer-is-unreachable

      - alert: OnecabReplicationLagging
        expr: max by (region, peer) (onecab_replication_lag_seconds and onecab_peer_reachable == 1) > 30
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.region }} is {{ $value | humanizeDuration }} behind {{ $labels.peer }}."
          runbook_url: https://github.com/onecab/onecab/blob/main/docs/operations.md#a-peer-is-slow

      - alert: OnecabBarriersTimingOut
        expr: sum by (region, peer) (rate(onecab_barrier_timeouts_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.region }} makes offers without waiting for {{ $labels.peer }}."
          runbook_url: https://github.com/onecab/onecab/blob/main/docs/operations.md#a-peer-is-slow

      - alert: OnecabAlarm
        expr: max by (region) (onecab_alarms) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.region }} has an alarm; onecab status shows it."
          runbook_url: https://github.com/onecab/onecab/blob/main/docs/runbooks.md#alarms

      - alert: OnecabConflictsOpen
        expr: max by (region) (onecab_open_conflicts) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} verdicts in {{ $labels.region }} need an operator."
          runbook_url: https://github.com/onecab/onecab/blob/main/docs/runbooks.md#read-a-heal

      - alert: OnecabPaymentsBacklogged
        expr: max by (region) (onecab_unsettled_holds) > 100
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} bookings in {{ $labels.region }} await the payment provider."
          runbook_url: https://github.com/onecab/onecab/blob/main/docs/operations.md#payments-wait

      - alert: OnecabCredentialExpiring
        expr: min by (region, credential) (onecab_credential_expiry_seconds) < 14 * 86400
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.credential }} of {{ $labels.region }} has {{ $value | humanizeDuration }} left."
          runbook_url: https://github.com/onecab/onecab/blob/main/docs/operations.md#a-credential-expires
