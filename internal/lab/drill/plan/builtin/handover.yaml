about: The city is handed to another region and back under load, and no call fails
timeline:
  - {at: 3s, do: move, to: secondary}
  - {at: 6s, do: move, to: owner}
expect:
  success: 100%
  max_conflicts: 0
