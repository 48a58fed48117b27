about: No daemon replies within the hold. The rest are then restarted, and the one that went first is tried again.
source: written
interval: 30s
settings: {freeze_after: 2m}
daemons: [a, b, c]
timeline:
  - {at: 0s, pending: 1, expect: WAITING}
  - {at: 2m, daemon: a, expect: [FROZEN, WAITING], actions: [outage, snapshot, restart]}
  - {at: 2m, daemon: [b, c], expect: FROZEN, actions: [snapshot, held outage]}
  - {at: 4m30s, daemon: a, expect: FROZEN, actions: [restart_failed, snapshot, held outage]}
  - {at: 32m, daemon: a, actions: [outage_over]}
  - {at: 32m, actions: [snapshot, restart, page]}
