about: The owner's node is killed in the middle of its writes
duration: 13s
timeline:
  - {at: 3s, do: kill-node, region: owner, for: 3s}
expect:
  max_conflicts: 0
