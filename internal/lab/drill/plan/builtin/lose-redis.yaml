about: The owner's Redis dies with every position and claim, and comes back empty
duration: 15s
timeline:
  - {at: 3s, do: lose-redis, region: owner, for: 5s, alarm: REDIS_UNREACHABLE}
expect:
  owner_success: 99%
  max_spoiled_rides: 0
  max_conflicts: 0
