about: A person's request gets round neither the kill switch, nor a failed sensor, nor the budget of a daemon that is unwell.
source: written
settings: {budget: 1/1h, mode: shadow}
timeline:
  - {at: 0s, stop: true, command: restart, expect: IDLE, actions: [declined stop]}
  - {at: 1m, stop: false, failed: [work], command: restart, expect: UNKNOWN, actions: [declined unmeasured]}
  - {at: 2m, failed: [], process: gone, command: restart, expect: DEAD, actions: [snapshot, restart]}
  - {at: 2m5s, expect: IDLE}
  - {at: 2m10s, actions: [verified]}
  - {at: 3m, process: gone, command: restart, expect: DEAD, actions: [snapshot, declined halted, would_restart, page]}
