about: A queue is never empty for two hours, but it moves.
source: written
interval: 15s
timeline:
  - {at: 0s, pending: 40, reply: every 90s, expect: [WAITING, WORKING]}
  - {at: 2h}
