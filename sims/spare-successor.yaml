about: Someone replaces a silent process just before its deadline. The new one starts from nothing.
source: written
settings: {freeze_after: 2m}
timeline:
  - {at: 0s, pending: 1, expect: WAITING}
  - {at: 1m55s, process: new}
  - {at: 3m50s, pending: 0, reply: once, expect: IDLE}
