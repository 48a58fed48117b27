about: The agent has asked a person a question. That person is paged, and answers.
source: written
settings: {freeze_after: 2m, overdue_after: 10m}
timeline:
  - {at: 0s, pending: 1, turn: awaiting_human, expect: WAITING}
  - {at: 10m, expect: OVERDUE, actions: [snapshot, page]}
  - {at: 25m, turn: awaiting_model, reply: once, expect: WORKING}
