about: Three daemons hang while four others are being served, so the provider is up.
source: written
settings: {freeze_after: 2m}
daemons: [a, b, c, d, e, f, g]
timeline:
  - {at: 0s, pending: 1, expect: healthy}
  - {at: 0s, daemon: [d, e, f, g], reply: every 20s}
  - {at: 2m, daemon: [a, b, c], expect: FROZEN, actions: [snapshot, restart, page]}
