about: The provider goes down. One daemon is restarted and the rest are held, under one page, until it replies.
source: written
settings: {freeze_after: 2m}
daemons: [a, b, c]
timeline:
  - {at: 0s, pending: 1, expect: WAITING}
  - {at: 2m, daemon: a, expect: FROZEN, actions: [outage, snapshot, restart]}
  - {at: 2m, daemon: [b, c], expect: FROZEN, actions: [snapshot, held outage]}
  - {at: 2m5s, daemon: a, expect: WAITING}
  - {at: 3m, daemon: [a, b], pending: 0, reply: once, expect: IDLE}
  - {at: 3m, daemon: a, actions: [verified, outage_over]}
  - {at: 3m, daemon: c, actions: [snapshot, restart, page]}
