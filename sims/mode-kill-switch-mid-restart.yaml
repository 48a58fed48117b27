about: STOP appears after the decision and before the first signal.
source: written
settings: {freeze_after: 2m}
timeline:
  - {at: 0s, pending: 1, restart: abandoned, expect: WAITING}
  - {at: 2m, expect: FROZEN, actions: [snapshot, restart, page]}
  - {at: 2m5s, stop: true, actions: [restart_abandoned, held stop]}
  - {at: 10m}
