about: The host sleeps for eight hours in the middle of a call. That counts as two periods.
source: written
settings: {freeze_after: 2m}
timeline:
  - {at: 0s, pending: 1, expect: WAITING}
  - {at: 1m, gap: 8h}
  - {at: 8h1m45s, pending: 0, reply: once, expect: IDLE}
