about: A unit dies and systemd brings it back in 45 seconds. We do not race it.
source: written
settings: {remedy: manager}
timeline:
  - {at: 0s, expect: IDLE}
  - {at: 1m, process: gone, expect: DEAD}
  - {at: 1m45s, process: new, expect: IDLE}
  - {at: 5m}
