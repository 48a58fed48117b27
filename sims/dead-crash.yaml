about: An idle daemon crashes. It is started again, and verified once it has stayed up.
source: written
interval: 1s
timeline:
  - {at: 0s, expect: IDLE}
  - {at: 10s, process: gone, expect: DEAD, actions: [snapshot, restart, page]}
  - {at: 11s, expect: IDLE}
  - {at: 14s, actions: [verified]}
