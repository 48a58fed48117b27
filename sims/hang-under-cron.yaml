about: With one tick a minute, a hang is caught at the same deadline.
source: written
interval: 1m
settings: {freeze_after: 7m}
timeline:
  - {at: 0s, pending: 1, tcp: 20 B/s, cpu: 2%, expect: WAITING}
  - {at: 7m, expect: FROZEN, actions: [snapshot, restart, page]}
