about: A held daemon crashes during an outage. The provider does not explain that, so it is started.
source: written
settings: {freeze_after: 2m}
daemons: [a, b, c]
timeline:
  - {at: 0s, pending: 1, expect: [WAITING, FROZEN]}
  - {at: 2m, daemon: a, actions: [outage, snapshot, restart]}
  - {at: 2m, daemon: [b, c], actions: [snapshot, held outage]}
  - {at: 3m, daemon: c, process: gone, expect: DEAD, actions: [snapshot, restart, page]}
