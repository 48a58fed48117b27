about: An event loop ticks at 4% of a core while its one call hangs.
source: written
settings: {freeze_after: 2m}
timeline:
  - {at: 0s, pending: 1, cpu: 4%, expect: WAITING}
  - {at: 2m, expect: FROZEN, actions: [snapshot, restart, page]}
