about: A busy loop never replies. It is OVERDUE, captured and paged about once, and not killed.
source: written
timeline:
  - {at: 0s, pending: 1, cpu: 100%, expect: WAITING}
  - {at: 5s, expect: WORKING}
  - {at: 30m, expect: OVERDUE, actions: [snapshot, page]}
  - {at: 45m}
