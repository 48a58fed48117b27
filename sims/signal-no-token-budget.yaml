about: With no token_budget, no number of tokens raises a signal.
source: written
timeline:
  - {at: 0s, expect: IDLE}
  - {at: 1m, once: {tokens: 600000}}
  - {at: 2m, once: {tokens: 600000}}
  - {at: 10m, expect: IDLE}
