about: The owner's links drop and return five times, some before anyone notices
traffic:
  two_devices: 20%
timeline:
  - {at: 2s, do: isolate, region: owner, for: 2s}
  - {at: 5s, do: isolate, region: owner, for: 3s}
  - {at: 8.5s, do: isolate, region: owner, for: 2s}
  - {at: 12s, do: isolate, region: owner, for: 4s}
  - {at: 17s, do: isolate, region: owner, for: 2s}
expect:
  owner_success: 99%
