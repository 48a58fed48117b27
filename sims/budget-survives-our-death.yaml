about: The supervisor dies twice. It forgets neither the silence so far nor the restart that it has spent.
source: written
settings: {freeze_after: 2m, budget: 1/1h}
timeline:
  - {at: 0s, pending: 1, expect: WAITING}
  - {at: 1m, supervisor: restarts}
  - {at: 2m, expect: FROZEN, actions: [snapshot, restart, page]}
  - {at: 2m5s, supervisor: restarts, expect: WAITING}
  - {at: 3m, pending: 0, reply: once, expect: IDLE, actions: [verified]}
  - {at: 10m, process: gone, expect: DEAD, actions: [snapshot, halted]}
