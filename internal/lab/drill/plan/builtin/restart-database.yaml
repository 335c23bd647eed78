about: The database server crashes under load, and recovers from its log
duration: 14s
timeline:
  - {at: 3s, do: restart-database, for: 2s}
expect:
  max_conflicts: 0
