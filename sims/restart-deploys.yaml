about: A person deploys four times in an hour. That spends no budget, so a crash afterwards is still restarted.
source: written
timeline:
  - {at: 0s, command: restart, expect: IDLE, actions: [snapshot, restart]}
  - {at: 10s, actions: [verified]}
  - {at: 1m, command: restart, actions: [snapshot, restart]}
  - {at: 1m10s, actions: [verified]}
  - {at: 2m, command: restart, actions: [snapshot, restart]}
  - {at: 2m10s, actions: [verified]}
  - {at: 3m, command: restart, actions: [snapshot, restart]}
  - {at: 3m10s, actions: [verified]}
  - {at: 4m, process: gone, expect: DEAD, actions: [snapshot, restart, page]}
  - {at: 4m5s, expect: IDLE}
  - {at: 4m10s, actions: [verified]}
