about: The manager's restart succeeds, but no process appears.
source: written
settings: {freeze_after: 2m, remedy: manager, manager_grace: 10m}
timeline:
  - {at: 0s, pending: 1, restart: no_process, expect: WAITING}
  - {at: 2m, expect: FROZEN, actions: [snapshot, restart, page]}
  - {at: 2m5s, expect: DEAD}
  - {at: 3m, actions: [restart_failed]}
