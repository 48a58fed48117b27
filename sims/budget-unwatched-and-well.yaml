about: A bot that is UNKNOWN for its quiet WebSocket crashes now and then. Staying up still counts as getting work done.
source: written
interval: 1m
settings: {model: true, budget: 1/1h, well_after: 20m}
ignore_actions: true
never: [halted]
timeline:
  - {at: 0s, process: gone, expect: any}
  - {at: 2m, request: once, waiter: polled, shared: true, tokens: once}
  - {at: 15m, expect: UNKNOWN}
  - {at: 2h, process: gone, expect: DEAD}
  - {at: 2h1m, expect: IDLE}
