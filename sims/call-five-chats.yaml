about: One of five chats hangs while the others stream. They do not hide it, and only its call is cut.
source: written
settings: {model: true}
timeline:
  - {at: 0s, call: [a, b, c, d, e], request: once, tokens: every 200ms, expect: WORKING}
  - {at: 1m, call: c, tokens: never}
  - {at: 8m, expect: FROZEN, actions: [snapshot, cut c]}
  - {at: 8m5s, expect: WORKING, actions: [cut_verified new_request]}
