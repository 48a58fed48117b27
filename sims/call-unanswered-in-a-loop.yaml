about: An event loop waits on a request that is the last thing on its connection. That is a sure call, and it is cut.
source: written
settings: {model: true}
timeline:
  - {at: 0s, request: once, waiter: polled, expect: WORKING}
  - {at: 5s, expect: WAITING}
  - {at: 7m, expect: FROZEN, actions: [snapshot, cut]}
  - {at: 7m5s, expect: WORKING, actions: [cut_verified new_request]}
