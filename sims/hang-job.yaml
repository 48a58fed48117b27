about: A cron job's run freezes. It is ended and not started again, and no process is not a death.
source: written
settings: {freeze_after: 2m, remedy: end}
timeline:
  - {at: 0s, process: gone, expect: IDLE}
  - {at: 10m, process: new, pending: 1, expect: WAITING}
  - {at: 12m, expect: FROZEN, actions: [snapshot, restart, page]}
  - {at: 12m5s, pending: 0, expect: IDLE, actions: [verified]}
  - {at: 30m}
