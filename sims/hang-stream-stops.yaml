about: A stream stops midway. Silence counts from its last bytes, not from the request.
source: written
settings: {freeze_after: 2m}
timeline:
  - {at: 0s, pending: 1, tcp: 2 KB/s, expect: WAITING}
  - {at: 10s, expect: WORKING}
  - {at: 3m, tcp: none}
  - {at: 3m5s, expect: WAITING}
  - {at: 5m, expect: FROZEN, actions: [snapshot, restart, page]}
