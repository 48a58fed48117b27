about: A build runs one short compiler a minute, and sleeps in between.
source: written
settings: {freeze_after: 2m}
timeline:
  - {at: 0s, pending: 1, cpu: 1.5s every 1m, expect: [WAITING, WORKING]}
  - {at: 15m}
