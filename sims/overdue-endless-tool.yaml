about: A tool call never ends. Its silence is excused, so a person is paged and nothing is killed.
source: written
settings: {freeze_after: 2m, overdue_after: 10m}
timeline:
  - {at: 0s, pending: 1, turn: tool_running, expect: WAITING}
  - {at: 10m, expect: OVERDUE, actions: [snapshot, page]}
  - {at: 20m}
