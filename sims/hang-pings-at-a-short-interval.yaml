about: Read five times a second, a single ping fills a reading. It is still not a stream.
source: written
interval: 0.2s
settings: {freeze_after: 20s}
timeline:
  - {at: 0s, pending: 1, tcp: 50 B every 2s, cpu: 10ms every 1s, expect: WAITING}
  - {at: 20s, expect: FROZEN, actions: [snapshot, restart, page]}
