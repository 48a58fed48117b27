about: A request is sent and no byte ever comes back. It is captured, restarted, and answers.
source: written
timeline:
  - {at: 0s, expect: IDLE}
  - {at: 1m, pending: 1, tcp: 0 B/s, expect: WAITING}
  - {at: 8m, expect: FROZEN, actions: [snapshot, restart, page]}
  - {at: 8m5s, expect: WAITING}
  - {at: 8m15s, pending: 0, reply: once, expect: IDLE, actions: [verified]}
