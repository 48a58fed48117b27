about: A sensor fails for a minute and a half. No one is woken, and that time is not counted as silence.
source: written
settings: {freeze_after: 2m}
timeline:
  - {at: 0s, pending: 1, expect: WAITING}
  - {at: 1m, failed: [tcp], expect: UNKNOWN}
  - {at: 2m30s, failed: [], expect: WAITING}
  - {at: 3m30s, expect: FROZEN, actions: [snapshot, restart, page]}
