about: A region cannot call the owner, which can still call it; then the reverse
timeline:
  - {at: 2s, do: cut-one-way, from: secondary, to: owner, for: 6s}
  - {at: 10s, do: cut-one-way, from: owner, to: secondary, for: 6s}
expect:
  owner_success: 99%
  min_rejects: 1
