# Each case lists every alert that fires, so one that should not fails it too.
rule_files: [rules.yaml]
tests:
  - name: a healthy region, whose refusals are its callers' fault
    interval: 1m
    input_series:
      - &up {series: 'up{job="onecab", region="a", instance="1"}', values: 1x30}
      - &readable {series: 'onecab_open_conflicts{job="onecab", region="a", instance="1"}', values: 0x30}
      - &booked {series: 'onecab_book_requests_total{region="a", city="bom", role="owner", outcome="booked"}', values: 0+90x30}
      - &matched {series: 'onecab_match_seconds_count{region="a", city="bom"}', values: 0+90x30}
      - &forwarded {series: 'onecab_book_requests_total{region="a", city="lon", role="secondary", outcome="booked"}', values: 0+45x30}
      - &reachable {series: 'onecab_peer_reachable{region="a", peer="b"}', values: 1x30}
      - {series: 'onecab_book_requests_total{region="a", city="bom", role="owner", outcome="invalid_request"}', values: 0+50x30}
      - {series: 'onecab_replication_lag_seconds{region="a", peer="b"}', values: 0.2x30}
      - {series: 'onecab_barrier_timeouts_total{region="a", peer="b"}', values: 3x30}
      - {series: 'onecab_duplicate_active_trips{region="a"}', values: 0x30}
      - {series: 'onecab_alarms{region="a"}', values: 0x30}
      - {series: 'onecab_can_commit{region="a"}', values: 1x30}
      - {series: 'onecab_redis_up{region="a"}', values: 1x30}
      - {series: 'onecab_clock_offset_seconds{region="a", clock="node"}', values: -0.1x30}
      - {series: 'onecab_unsettled_holds{region="a"}', values: 40x30}
      - {series: 'onecab_credential_expiry_seconds{region="a", credential="certificate"}', values: 1300000x30}
    promql_expr_test:
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: []
      - expr: sum(region_city_role:onecab_owner_success:ratio_rate5m)
        eval_time: 20m
        exp_samples: [{value: 1}]
      - expr: sum(region_city_role:onecab_secondary_rejects:ratio_rate5m)
        eval_time: 20m
        exp_samples: [{value: 0}]

  - name: a partition rejects bookings, and its lag is no news
    interval: 1m
    input_series:
      - *up
      - *readable
      - *forwarded
      - {series: 'onecab_book_requests_total{region="a", city="lon", role="secondary", outcome="owner_unreachable"}', values: 0+45x30}
      - {series: 'onecab_peer_reachable{region="a", peer="b"}', values: 0x30}
      - {series: 'onecab_replication_lag_seconds{region="a", peer="b"}', values: 0+60x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 1m, exp_samples: []}
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="OnecabPeerUnreachable"}', value: 1}
          - {labels: '{alertname="OnecabBookingsRejected"}', value: 1}
      - expr: sum(region_city_role:onecab_secondary_rejects:ratio_rate5m)
        eval_time: 20m
        exp_samples: [{value: 0.5}]

  - name: a slow peer, and slow matches
    interval: 1m
    input_series:
      - *up
      - *readable
      - *reachable
      - {series: 'onecab_replication_lag_seconds{region="a", peer="b"}', values: 45x30}
      - {series: 'onecab_barrier_timeouts_total{region="a", peer="b"}', values: 0+5x30}
      - {series: 'onecab_match_seconds_bucket{region="a", city="bom", le="60"}', values: 0+80x30}
      - {series: 'onecab_match_seconds_bucket{region="a", city="bom", le="120"}', values: 0+100x30}
      - {series: 'onecab_match_seconds_bucket{region="a", city="bom", le="+Inf"}', values: 0+100x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="OnecabReplicationLagging"}', value: 1}
          - {labels: '{alertname="OnecabBarriersTimingOut"}', value: 1}
          - {labels: '{alertname="OnecabMatchingSlow"}', value: 1}

  - name: one city is overloaded, and another has never booked
    interval: 1m
    input_series:
      - *up
      - *readable
      - *booked
      - *matched
      - {series: 'onecab_book_requests_total{region="a", city="bom", role="owner", outcome="overloaded"}', values: 0+2x30}
      - {series: 'onecab_book_requests_total{region="a", city="del", role="owner", outcome="outcome_unknown"}', values: 0+9x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: [{labels: '{alertname="OnecabBookingsFailing"}', value: 2}]}

  - name: bookings get no driver
    interval: 1m
    input_series: [*up, *readable, *booked]
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: [{labels: '{alertname="OnecabNothingMatches"}', value: 1}]}

  - name: a duplicate that the heal ends at once
    interval: 1m
    input_series: [*up, *readable, {series: 'onecab_duplicate_active_trips{region="a"}', values: 0 1 0 0}]
    promql_expr_test:
      - {expr: *firing, eval_time: 1m, exp_samples: []}
      - {expr: *firing, eval_time: 2m, exp_samples: []}

  - name: work for an operator alerts once, however many nodes report it
    interval: 1m
    input_series:
      - *up
      - {series: 'onecab_open_conflicts{job="onecab", region="a", instance="1"}', values: 2x30}
      - {series: 'onecab_open_conflicts{job="onecab", region="a", instance="2"}', values: 2x30}
      - {series: 'onecab_duplicate_active_trips{region="a", instance="1"}', values: 1x30}
      - {series: 'onecab_duplicate_active_trips{region="a", instance="2"}', values: 1x30}
      - {series: 'onecab_alarms{region="a"}', values: 1x30}
      - {series: 'onecab_unsettled_holds{region="a"}', values: 500x30}
      - {series: 'onecab_credential_expiry_seconds{region="a", credential="certificate"}', values: 1200000x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="OnecabDuplicateTrips"}', value: 1}
          - {labels: '{alertname="OnecabConflictsOpen"}', value: 1}
          - {labels: '{alertname="OnecabAlarm"}', value: 1}
          - {labels: '{alertname="OnecabPaymentsBacklogged"}', value: 1}
          - {labels: '{alertname="OnecabCredentialExpiring"}', value: 1}

  - name: one node of a region is down, and both of another
    interval: 1m
    input_series:
      - *up
      - *readable
      - {series: 'up{job="onecab", region="a", instance="2"}', values: 0x30}
      - {series: 'up{job="onecab", region="b", instance="3"}', values: 0x30}
      - {series: 'up{job="onecab", region="b", instance="4"}', values: 0x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="OnecabNodeDown"}', value: 1}
          - {labels: '{alertname="OnecabRegionDown"}', value: 1}

  - name: a node answers without its database's gauges
    interval: 1m
    input_series: [*up]
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: [{labels: '{alertname="OnecabDatabaseUnreadable"}', value: 1}]}

  - name: a node that cannot commit or use Redis, and clocks that differ
    interval: 1m
    input_series:
      - *up
      - *readable
      - {series: 'onecab_can_commit{region="a"}', values: 0x30}
      - {series: 'onecab_redis_up{region="a"}', values: 0x30}
      - {series: 'onecab_clock_offset_seconds{region="a", clock="node"}', values: -15x30}
      - {series: 'onecab_peer_clock_offset_seconds{region="b", peer="a"}', values: 30x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="OnecabCannotCommit"}', value: 1}
          - {labels: '{alertname="OnecabRedisUnreachable"}', value: 1}
          - {labels: '{alertname="OnecabClockSkew"}', value: 2}

  - name: the job has another name
    interval: 1m
    input_series: [{series: 'up{job="pods", region="a"}', values: 1x30}]
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: [{labels: '{alertname="OnecabNotScraped"}', value: 1}]}
