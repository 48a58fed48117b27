about: The disk is too full to record a restart. The tries spend no budget, and the daemon is started once there is room.
source: written
settings: {budget: 1/1h}
timeline:
  - {at: 0s, process: gone, restart: never_runs, expect: DEAD, actions: [snapshot, restart, page]}
  - {at: 5s, actions: [restart_abandoned, held never_ran]}
  - {at: 10s, actions: [snapshot, restart]}
  - {at: 15s, actions: [restart_abandoned]}
  - {at: 20s, restart: works}
  - {at: 25s, actions: [snapshot, restart]}
  - {at: 30s, expect: IDLE}
  - {at: 35s, actions: [verified, resolved]}
