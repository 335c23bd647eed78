about: A link gets slow, and then too slow for a barrier to finish in time
traffic:
  drivers: 8
  two_devices: 20%
timeline:
  - {at: 2s, do: delay, from: owner, to: secondary, by: 300ms, for: 6s}
  - {at: 9s, do: delay, from: owner, to: secondary, by: 1200ms, for: 7s}
expect:
  owner_success: 99%
