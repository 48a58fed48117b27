about: A model call brings no byte, while a typing indicator keeps the process busy. It is cut, and the retry is answered.
source: written
settings: {model: true}
timeline:
  - {at: 0s, expect: IDLE}
  - {at: 1m, request: once, tcp: 419 B every 2s, expect: WORKING}
  - {at: 1m5s, expect: [WAITING, WORKING]}
  - {at: 8m, expect: FROZEN, actions: [snapshot, cut]}
  - {at: 8m5s, expect: WORKING, actions: [cut_verified new_request]}
  - {at: 8m10s, tokens: every 200ms}
  - {at: 8m30s, waiter: none, expect: healthy}
  - {at: 8m35s, expect: IDLE}
