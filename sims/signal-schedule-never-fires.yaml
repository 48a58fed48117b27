about: An hourly job runs once, and then its schedule stops firing.
source: written
settings: {remedy: end, expect_every: 70m}
timeline:
  - {at: 0s, process: gone, expect: IDLE}
  - {at: 1h, once: {results: [{work: run}]}}
  - {at: 2h10m, expect: OVERDUE, actions: [signal expected_work]}
  - {at: 3h, once: {results: [{work: run}]}, expect: IDLE, actions: [signal_over expected_work]}
