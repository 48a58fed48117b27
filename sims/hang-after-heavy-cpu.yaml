about: Ten minutes at full CPU end in a deadlock. The past does not count as life.
source: written
settings: {freeze_after: 2m}
timeline:
  - {at: 0s, pending: 1, cpu: 100%, expect: WAITING}
  - {at: 5s, expect: WORKING}
  - {at: 10m, cpu: none}
  - {at: 10m5s, expect: WAITING}
  - {at: 12m, expect: FROZEN, actions: [snapshot, restart, page]}
