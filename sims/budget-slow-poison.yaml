about: Restarts hours apart never fill the window, but with no work done between them they use up the budget.
source: written
interval: 1m
settings: {freeze_after: 2h, overdue_after: 1d}
timeline:
  - {at: 0s, pending: 1, expect: [WAITING, FROZEN]}
  - {at: 2h, actions: [snapshot, restart, page]}
  - {at: 4h1m, actions: [restart_failed, snapshot, restart]}
  - {at: 6h2m, actions: [restart_failed, snapshot, restart]}
  - {at: 8h3m, expect: FROZEN, actions: [restart_failed, snapshot, halted]}
