about: After a cut the daemon drops that message, and its next one is answered. The first is not called answered.
source: written
settings: {relay: true}
timeline:
  - {at: 0s, call: alice, request: once, hedge: stalls, cut: moves_on, expect: healthy}
  - {at: 1m, actions: [hedge alice]}
  - {at: 2m, actions: [hedge alice]}
  - {at: 9m, expect: FROZEN, actions: [snapshot, cut alice]}
  - {at: 9m5s, call: bob, request: once, tokens: every 200ms, expect: healthy}
  - {at: 9m10s, call: bob, waiter: none}
  - {at: 9m15s, actions: [cut_verified new_request]}
  - {at: 12m, expect: IDLE}
