about: The host is so loaded that a cycle takes two minutes, and the daemon is starved with us.
source: written
settings: {freeze_after: 2m}
timeline:
  - {at: 0s, pending: 1, pace: 2m, expect: WAITING}
  - {at: 20m, pace: 5s, cpu: 60%}
  - {at: 20m5s, expect: WORKING}
