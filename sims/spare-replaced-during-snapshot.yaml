about: The process is replaced while it is being captured. Its successor is not killed on that snapshot.
source: written
settings: {freeze_after: 2m}
timeline:
  - {at: 0s, pending: 1, during_snapshot: {process: new}, expect: WAITING}
  - {at: 2m, expect: FROZEN, actions: [snapshot]}
  - {at: 2m5s, expect: WAITING}
  - {at: 3m}
