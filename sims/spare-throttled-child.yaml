about: A child computes under a CPU quota of 8%.
source: written
settings: {freeze_after: 2m}
timeline:
  - {at: 0s, pending: 1, cpu: 8%, expect: WAITING}
  - {at: 10s, expect: WORKING}
  - {at: 15m}
