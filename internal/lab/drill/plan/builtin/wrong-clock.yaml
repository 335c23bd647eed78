about: The owner's database clock steps 200 s ahead while rides wait and are under way, and later back
duration: 16s
traffic:
  lost_answer: 0%  # a call that its phone hangs up would hide others that a region fails to count
timeline:
  - {at: 3s, do: wrong-clock, region: owner, by: 200s, for: 7s, alarm: CLOCK_SKEW}
expect:
  success: 99%
  others_success: 99%
  max_overstated: 0%
  max_spoiled_rides: 0
  max_conflicts: 0
