about: A hung daemon's other thread fetches a 10 KB status page every 20 seconds.
source: written
settings: {freeze_after: 2m10s}
timeline:
  - {at: 0s, pending: 1, tcp: 10 KB every 20s, expect: WAITING}
  - {at: 2m10s, expect: FROZEN, actions: [snapshot, restart, page]}
