about: The owner's database connections freeze and stay open, as in a failover that closes no sockets
duration: 18s
traffic:
  lost_answer: 0%  # a call that its phone hangs up would hide others that a region fails to count
timeline:
  - {at: 3s, do: hang-database, region: owner, for: 7s, alarm: CANNOT_COMMIT}
expect:
  others_success: 99%
  max_overstated: 0%
  max_spoiled_rides: 0
  max_conflicts: 0
