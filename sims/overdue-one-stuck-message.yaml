about: The queue moves, but its oldest message stays where it is.
source: written
settings: {freeze_after: 2m, overdue_after: 10m}
timeline:
  - {at: 0s, pending: 3, reply_out_of_turn: every 20s, expect: [WAITING, WORKING]}
  - {at: 10m, expect: OVERDUE, actions: [snapshot, page]}
  - {at: 15m}
