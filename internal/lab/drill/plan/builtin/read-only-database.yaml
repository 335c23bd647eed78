about: The owner's database answers every read and refuses every write
duration: 18s
traffic:
  lost_answer: 0%  # a call that its phone hangs up would hide others that a region fails to count
timeline:
  - {at: 3s, do: read-only-database, region: owner, for: 7s, alarm: CANNOT_COMMIT}
expect:
  others_success: 99%
  max_overstated: 0%
  max_spoiled_rides: 0
  max_conflicts: 0
