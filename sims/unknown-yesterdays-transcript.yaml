about: Two transcripts could be this daemon's, so neither is believed, however long one has been silent.
source: written
settings: {freeze_after: 1m, unknown_after: 5m}
timeline:
  - {at: 0s, pending: 1, expect: WAITING}
  - {at: 30s, failed: [work], expect: UNKNOWN}
  - {at: 5m30s, actions: [page]}
  - {at: 15m, failed: [], pending: 0, expect: IDLE}
