about: A task fails once and is started again. It then exits with 0, which is told once, and it is not run again.
source: written
settings: {rerun: on-failure}
timeline:
  - {at: 0s, expect: IDLE}
  - {at: 1m, process: gone, reading: {exit: {status: 1}}, expect: DEAD, actions: [snapshot, restart, page]}
  - {at: 1m5s, expect: IDLE}
  - {at: 1m10s, actions: [verified]}
  - {at: 5m, process: gone, reading: {exit: {status: 0}}, actions: [done]}
  - {at: 6m, supervisor: restarts}
  - {at: 7m, failed: [process], expect: UNKNOWN}
  - {at: 7m30s, failed: [], expect: IDLE}
  - {at: 2h, command: restart, actions: [snapshot, restart]}
  - {at: 2h10s, actions: [verified]}
  - {at: 2h5m, process: gone, reading: {exit: {status: 0}}, actions: [done]}
