about: The daemons meet the outage one after another. Those past half their deadline are already evidence.
source: written
settings: {freeze_after: 4m}
daemons: [a, b, c]
timeline:
  - {at: 0s, expect: healthy}
  - {at: 0s, daemon: a, pending: 1}
  - {at: 1m, daemon: b, pending: 1}
  - {at: 2m, daemon: c, pending: 1}
  - {at: 4m, daemon: a, expect: [FROZEN, WAITING], actions: [outage, snapshot, restart]}
  - {at: 5m, daemon: b, expect: FROZEN, actions: [snapshot, held outage]}
  - {at: 6m, daemon: c, expect: FROZEN, actions: [snapshot, held outage]}
