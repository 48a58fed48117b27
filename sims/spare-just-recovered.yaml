about: The reply comes while the snapshot is being taken. The second look sees it.
source: written
settings: {freeze_after: 2m}
timeline:
  - {at: 0s, pending: 1, during_snapshot: {pending: 0, reply: once}, expect: WAITING}
  - {at: 2m, expect: FROZEN, actions: [snapshot]}
  - {at: 2m5s, expect: IDLE}
