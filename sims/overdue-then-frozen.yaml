about: A loop that was only OVERDUE stops dead. It is captured again, and this time restarted.
source: written
settings: {freeze_after: 2m, overdue_after: 5m}
timeline:
  - {at: 0s, pending: 1, cpu: 90%, expect: healthy}
  - {at: 5m, expect: OVERDUE, actions: [snapshot, page]}
  - {at: 6m, cpu: none}
  - {at: 8m, expect: FROZEN, actions: [snapshot, restart, page]}
