about: By the fourth crash, the first has left the window.
source: written
timeline:
  - {at: 0s, reply: every 1m, expect: [IDLE, DEAD]}
  - {at: 5m, process: gone, actions: [snapshot, restart, page]}
  - {at: 5m10s, actions: [verified]}
  - {at: 30m, process: gone, actions: [snapshot, restart, page]}
  - {at: 30m10s, actions: [verified]}
  - {at: 55m, process: gone, actions: [snapshot, restart, page]}
  - {at: 55m10s, actions: [verified]}
  - {at: 1h10m, process: gone, actions: [snapshot, restart, page]}
