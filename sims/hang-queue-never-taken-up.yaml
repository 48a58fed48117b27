about: A daemon that has been answering leaves a queued message untouched.
source: written
settings: {freeze_after: 2m}
timeline:
  - {at: 0s, pending: 1, expect: WAITING}
  - {at: 20s, pending: 0, reply: once, expect: IDLE}
  - {at: 1h, pending: 1, expect: WAITING}
  - {at: 1h2m, expect: FROZEN, actions: [snapshot, restart, page]}
