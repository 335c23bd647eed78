about: The owner's Redis dies with every position and claim, and comes back empty
duration: 13s
timeline:
  - {at: 3s, do: lose-redis, region: owner, for: 3s}
expect:
  owner_success: 99%
  max_conflicts: 0
