about: Nothing arrives all night. The morning's first message starts from no silence at all.
source: written
interval: 30s
timeline:
  - {at: 0s, expect: IDLE}
  - {at: 9h, pending: 1, expect: WAITING}
  - {at: 9h1m, pending: 0, reply: once, expect: IDLE}
