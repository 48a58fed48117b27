about: The restart command leaves the frozen process where it was. That is a failure, and it is tried again.
source: written
settings: {freeze_after: 2m, remedy: manager, start_within: 30s}
timeline:
  - {at: 0s, pending: 1, restart: no_effect, expect: WAITING}
  - {at: 2m, expect: FROZEN, actions: [snapshot, restart, page]}
  - {at: 2m30s, actions: [restart_failed, snapshot, restart]}
