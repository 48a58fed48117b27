about: A person's request gets round neither the kill switch, nor a failed sensor, nor the budget.
source: written
settings: {budget: 1/1h}
timeline:
  - {at: 0s, stop: true, command: restart, expect: IDLE, actions: [declined stop]}
  - {at: 1m, stop: false, failed: [work], command: restart, expect: UNKNOWN, actions: [declined unmeasured]}
  - {at: 2m, failed: [], command: restart, expect: IDLE, actions: [snapshot, restart]}
  - {at: 2m10s, actions: [verified]}
  - {at: 3m, command: restart, actions: [snapshot, declined halted]}
