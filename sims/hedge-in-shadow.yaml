about: In shadow a stalled call is recorded and not sent again, and it is FROZEN at the usual deadline.
source: written
settings: {relay: true, mode: shadow}
timeline:
  - {at: 0s, request: once, expect: healthy}
  - {at: 1m, actions: [would_hedge]}
  - {at: 7m, expect: FROZEN, actions: [snapshot, would_cut, page]}
