about: A short split brain
city: bom
traffic: {riders: 2, drivers: 4}
timeline:
  - {at: 1s, do: isolate, region: owner, for: 5s}
  - {at: 4s, do: failover, to: secondary}
