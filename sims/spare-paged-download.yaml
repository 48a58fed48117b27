about: A rate-limited download fetches one 20 KB page a minute.
source: written
settings: {freeze_after: 2m}
timeline:
  - {at: 0s, pending: 1, tcp: 20 KB every 1m, expect: [WAITING, WORKING]}
  - {at: 15m}
