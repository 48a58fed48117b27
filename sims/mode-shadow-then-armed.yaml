about: In shadow a hang is captured and paged about once. Arming carries out the restart, on a new snapshot.
source: written
settings: {freeze_after: 2m, mode: shadow}
timeline:
  - {at: 0s, pending: 1, expect: WAITING}
  - {at: 2m, expect: FROZEN, actions: [snapshot, would_restart, page]}
  - {at: 20m, mode: armed, actions: [snapshot, restart, page]}
