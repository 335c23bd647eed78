about: The city is taken by force while its owner still serves; both sides book, then heal
traffic:
  riders: 6
  drivers: 9
  double_tap: 60%
timeline:
  - {at: 2s, do: isolate, region: owner, for: 10s}
  - {at: 4s, do: failover, to: secondary}
expect:
  owner_success: 99%
  min_conflicts: 1
