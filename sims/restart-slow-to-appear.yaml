about: A container takes 45 seconds to come back. That is not a failure.
source: written
settings: {freeze_after: 2m, remedy: manager}
timeline:
  - {at: 0s, pending: 1, restart: no_process, expect: WAITING}
  - {at: 2m, expect: FROZEN, actions: [snapshot, restart, page]}
  - {at: 2m5s, expect: DEAD}
  - {at: 2m45s, process: new, expect: WAITING}
  - {at: 3m, pending: 0, reply: once, expect: IDLE, actions: [verified]}
