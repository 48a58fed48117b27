about: Every call gets a 401. It is paged once, and is not restarted, since that renews no key.
source: written
timeline:
  - {at: 0s, expect: IDLE}
  - {at: 1m, reading: {results: [{work: call, error: authentication_error, status: 401}]}}
  - {at: 8m, expect: OVERDUE, actions: [signal failing]}
  - {at: 1h, reading: {results: [{work: call, status: 200}]}, expect: IDLE, actions: [signal_over failing]}
