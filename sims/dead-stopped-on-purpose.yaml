about: A person has stopped the unit. It is reported, and not started.
source: written
settings: {remedy: manager}
timeline:
  - {at: 0s, expect: IDLE}
  - {at: 1m, process: stopped, expect: DEAD, actions: [snapshot, held stopped_cleanly, page]}
  - {at: 10m}
