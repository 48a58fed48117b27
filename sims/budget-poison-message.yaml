about: One message freezes every new process. After three restarts the reflex halts, until a person resumes it.
source: written
settings: {freeze_after: 1m}
timeline:
  - {at: 0s, pending: 1, expect: [WAITING, FROZEN]}
  - {at: 1m, actions: [snapshot, restart, page]}
  - {at: 2m5s, actions: [restart_failed, snapshot, restart]}
  - {at: 3m10s, actions: [restart_failed, snapshot, restart]}
  - {at: 4m15s, expect: FROZEN, actions: [restart_failed, snapshot, halted]}
  - {at: 2h, command: resume, actions: [snapshot, restart]}
