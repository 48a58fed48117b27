about: A stream comes and goes while the CPU sensor is down. The silence from before it is forgotten.
source: written
settings: {freeze_after: 2m}
timeline:
  - {at: 0s, pending: 1, expect: WAITING}
  - {at: 1m50s, failed: [cpu], tcp: 500 B/s, expect: UNKNOWN}
  - {at: 3m, tcp: none}
  - {at: 3m10s, failed: [], expect: WAITING}
  - {at: 4m30s}
