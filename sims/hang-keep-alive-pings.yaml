about: Three stalled streams go on sending keep-alive pings, 25 B/s each. Pings are not life.
source: written
settings: {freeze_after: 2m}
timeline:
  - {at: 0s, pending: 3, tcp: 75 B/s, expect: WAITING}
  - {at: 2m, expect: FROZEN, actions: [snapshot, restart, page]}
