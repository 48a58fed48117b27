about: One daemon after another crashes. The fleet's budget halts them all, though none has spent its own.
source: written
fleet_budget: 2/1h
daemons: [a, b, c, d]
timeline:
  - {at: 0s, expect: [IDLE, DEAD]}
  - {at: 1m, daemon: [a, b], process: gone, actions: [snapshot, restart, page]}
  - {at: 1m10s, daemon: [a, b], actions: [verified]}
  - {at: 2m, daemon: c, process: gone, expect: DEAD, actions: [snapshot, halted]}
  - {at: 3m, daemon: d, process: gone, expect: DEAD, actions: [snapshot, held halted, page]}
  - {at: 10m, daemon: [c, d], command: resume, actions: [snapshot, restart, page]}
