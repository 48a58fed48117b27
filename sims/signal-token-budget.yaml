about: Its tokens pass token_budget. That is over once they have been within it for a while.
source: written
settings: {token_budget: 1000000/1h}
timeline:
  - {at: 0s, expect: IDLE}
  - {at: 1m, once: {tokens: 600000}}
  - {at: 2m, once: {tokens: 600000}, expect: OVERDUE, actions: [signal runaway]}
  - {at: 1h10m55s, expect: IDLE, actions: [signal_over runaway]}
