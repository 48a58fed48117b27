about: The sockets cannot be seen, but neither an idle daemon's verdict nor one without that sign needs them.
source: written
settings: {freeze_after: 2m}
daemons:
  idle: {}
  cpu-only: {signs: [reply, cpu]}
timeline:
  - {at: 0s, daemon: idle, failed: [tcp], expect: IDLE}
  - {at: 0s, daemon: cpu-only, failed: [tcp], pending: 1, expect: WAITING}
  - {at: 2m, daemon: cpu-only, expect: FROZEN, actions: [snapshot, restart, page]}
