about: A child starts up, then blocks on standard input or a full pipe, and its parent waits for it.
source: written
settings: {freeze_after: 2m}
timeline:
  - {at: 0s, pending: 1, expect: WAITING}
  - {at: 10s, cpu: 400ms}
  - {at: 2m, expect: FROZEN, actions: [snapshot, restart, page]}
