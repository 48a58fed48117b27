about: A person deploys four times through a manager whose counter shows that none was a crash.
source: written
settings: {remedy: manager}
never: [signal]
timeline:
  - {at: 0s, reading: {restarts: 0}, expect: IDLE}
  - {at: 1m, process: new}
  - {at: 2m, process: new}
  - {at: 3m, process: new}
  - {at: 4m, process: new}
  - {at: 10m}
