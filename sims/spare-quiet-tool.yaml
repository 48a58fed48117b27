about: A quiet tool call runs for far longer than the deadline. Silence starts only when it returns.
source: written
settings: {freeze_after: 2m}
timeline:
  - {at: 0s, pending: 1, turn: tool_running, expect: WAITING}
  - {at: 20m, turn: awaiting_model, reply: once, expect: WORKING}
  - {at: 20m5s, expect: WAITING}
  - {at: 21m55s, pending: 0, turn: done, reply: once, expect: IDLE}
