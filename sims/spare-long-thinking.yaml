about: A call that does not stream is silent for almost seven minutes, and then answers.
source: written
timeline:
  - {at: 0s, pending: 1, turn: awaiting_model, expect: WAITING}
  - {at: 6m55s, pending: 0, turn: done, reply: once, tcp: 9 KB, expect: IDLE}
