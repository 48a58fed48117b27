about: A daemon with neither `start` nor `restart` is captured and paged about, and never killed.
source: written
settings: {freeze_after: 2m, remedy: none}
timeline:
  - {at: 0s, pending: 1, expect: WAITING}
  - {at: 2m, expect: FROZEN, actions: [snapshot, held no_remedy, page]}
  - {at: 20m}
