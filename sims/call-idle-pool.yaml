about: A quiet connection in an event loop may be idle, or a stalled reply. It is never cut, and is UNKNOWN at its deadline.
source: written
settings: {model: true}
timeline:
  - {at: 0s, request: once, waiter: polled, tokens: every 200ms, expect: WORKING}
  - {at: 10s, tokens: never}
  - {at: 15s, expect: IDLE}
  - {at: 7m10s, expect: UNKNOWN, actions: [signal unwatched]}
  - {at: 1h}
