about: Another region is cut off, and turns the city's riders towards the owner
timeline:
  - {at: 2s, do: isolate, region: secondary, for: 7s}
expect:
  owner_success: 99%
  min_rejects: 1
  max_conflicts: 0
