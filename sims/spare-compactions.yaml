about: Three compactions in one turn are each silent for minutes. Their silences do not add up.
source: written
settings: {freeze_after: 4m}
timeline:
  - {at: 0s, pending: 1, turn: awaiting_model, reply: every 3m, expect: [WAITING, WORKING]}
  - {at: 9m30s, pending: 0, turn: done, expect: IDLE}
