about: A proxy holds a stream back and lets it through in lumps, four times a minute.
source: written
settings: {freeze_after: 2m}
timeline:
  - {at: 0s, pending: 1, tcp: 4 KB every 15s, expect: [WAITING, WORKING]}
  - {at: 15m}
