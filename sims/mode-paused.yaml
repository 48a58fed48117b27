about: A daemon is paused for maintenance. Its death is seen, and left alone until the pause ends.
source: written
timeline:
  - {at: 0s, paused: true, expect: IDLE}
  - {at: 1m, process: gone, expect: DEAD}
  - {at: 20m, paused: false, actions: [snapshot, restart, page]}
