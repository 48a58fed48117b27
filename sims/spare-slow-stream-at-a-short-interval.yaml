about: Two tokens a second, read ten times a second, so that most readings are empty.
source: written
interval: 0.1s
settings: {freeze_after: 3s}
timeline:
  - {at: 0s, pending: 1, tcp: 130 B every 0.5s, expect: WAITING}
  - {at: 1s, expect: WORKING}
  - {at: 30s}
