about: The city's owner is cut off from every other region, and serves alone
timeline:
  - {at: 2s, do: isolate, region: owner, for: 7s}
expect:
  owner_success: 99%
  min_rejects: 1
  max_conflicts: 0
