about: A daemon that works between crashes crashes a fourth time within the hour.
source: written
timeline:
  - {at: 0s, reply: every 1m, expect: [IDLE, DEAD]}
  - {at: 5m, process: gone, actions: [snapshot, restart, page]}
  - {at: 5m10s, actions: [verified]}
  - {at: 20m, process: gone, actions: [snapshot, restart, page]}
  - {at: 20m10s, actions: [verified]}
  - {at: 35m, process: gone, actions: [snapshot, restart, page]}
  - {at: 35m10s, actions: [verified]}
  - {at: 50m, process: gone, expect: DEAD, actions: [snapshot, halted]}
