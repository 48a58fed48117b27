about: A hung process collects its garbage once a minute.
source: written
settings: {freeze_after: 2m30s}
timeline:
  - {at: 0s, pending: 1, cpu: 700ms every 1m, expect: WAITING}
  - {at: 2m30s, expect: FROZEN, actions: [snapshot, restart, page]}
