about: A dead daemon's manager has had its minute and done nothing.
source: written
settings: {remedy: manager}
timeline:
  - {at: 0s, process: gone, expect: DEAD}
  - {at: 1m, actions: [snapshot, restart, page]}
  - {at: 1m5s, expect: IDLE}
