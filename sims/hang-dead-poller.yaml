about: The poller has died, while its timers go on logging and messages go on arriving.
source: written
settings: {freeze_after: 3m}
timeline:
  - {at: 0s, pending: 1, cpu: 20ms every 10s, expect: WAITING}
  - {at: 1m, pending: 4}
  - {at: 2m, pending: 9}
  - {at: 3m, expect: FROZEN, actions: [snapshot, restart, page]}
