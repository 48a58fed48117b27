about: An entry without `rerun` is meant to run all the time, so it is started again even after an exit with 0.
source: written
timeline:
  - {at: 0s, expect: IDLE}
  - {at: 1m, process: gone, reading: {exit: {status: 0}}, expect: DEAD, actions: [snapshot, restart, page]}
