about: One token a second, with no CPU to speak of, for twenty minutes.
source: written
settings: {freeze_after: 2m}
timeline:
  - {at: 0s, pending: 1, tcp: 150 B/s, expect: WAITING}
  - {at: 10s, expect: WORKING}
  - {at: 20m}
