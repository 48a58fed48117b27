about: Its own manager brings it back between two of our cycles, more often than the budget allows.
source: written
settings: {remedy: manager}
timeline:
  - {at: 0s, expect: IDLE}
  - {at: 1m, process: new}
  - {at: 2m, process: new}
  - {at: 3m, process: new}
  - {at: 4m, process: new, expect: OVERDUE, actions: [signal crash_loop]}
  - {at: 14m, expect: IDLE, actions: [signal_over crash_loop]}
