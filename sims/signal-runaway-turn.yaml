about: One turn goes on and on, and each of its calls is answered.
source: written
timeline:
  - {at: 0s, reading: {open_turn: {id: a, tokens: 9000000}, results: [{work: call}]}, expect: IDLE}
  - {at: 1h30m, expect: OVERDUE, actions: [signal runaway]}
  - {at: 3h, reading: {open_turn: none}, expect: IDLE, actions: [signal_over runaway]}
