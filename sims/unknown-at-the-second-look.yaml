about: A sensor fails between the snapshot and the signal. The restart waits for it, and takes a new snapshot.
source: written
settings: {freeze_after: 2m}
timeline:
  - {at: 0s, pending: 1, during_snapshot: {failed: [cpu]}, expect: WAITING}
  - {at: 2m, expect: FROZEN, actions: [snapshot]}
  - {at: 2m5s, expect: UNKNOWN}
  - {at: 3m, failed: [], expect: FROZEN, actions: [snapshot, restart, page]}
