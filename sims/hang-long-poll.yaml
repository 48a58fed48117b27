about: The worker hangs while a long poll returns twice a minute. It is not restarted on a reading that holds one.
source: written
settings: {freeze_after: 2m}
timeline:
  - {at: 0s, pending: 1, tcp: 900 B every 30s, expect: WAITING}
  - {at: 2m5s, expect: FROZEN, actions: [snapshot, restart, page]}
