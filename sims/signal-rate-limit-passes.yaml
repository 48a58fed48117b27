about: Every call gets a 429 for five minutes, and then they are answered. No one is paged.
source: written
never: [signal]
timeline:
  - {at: 0s, reading: {results: [{work: call, error: rate_limit_error, status: 429}]}, expect: IDLE}
  - {at: 5m, reading: {results: [{work: call, status: 200}]}}
  - {at: 30m}
