about: The snapshot cannot be stored, so nothing is killed until one can.
source: written
settings: {freeze_after: 2m}
timeline:
  - {at: 0s, pending: 1, snapshot: fails, expect: WAITING}
  - {at: 2m, expect: FROZEN, actions: [snapshot, snapshot_failed, held no_snapshot, page]}
  - {at: 2m5s, actions: [snapshot]}
  - {at: 2m10s, snapshot: works}
  - {at: 2m15s, actions: [snapshot, restart, page]}
