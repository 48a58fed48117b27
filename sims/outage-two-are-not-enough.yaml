about: Two daemons hang together. That is too few to blame the provider.
source: written
settings: {freeze_after: 2m}
daemons: [a, b]
timeline:
  - {at: 0s, pending: 1, expect: WAITING}
  - {at: 2m, expect: FROZEN, actions: [snapshot, restart, page]}
