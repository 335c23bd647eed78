about: Riders book in two cities at once, with the links up and through a partition
duration: 16s
traffic:
  riders: 6
  drivers: 10
  two_devices: 60%
timeline:
  - {at: 4s, do: isolate, region: owner, for: 7s}
expect:
  owner_success: 99%
  min_conflicts: 1
