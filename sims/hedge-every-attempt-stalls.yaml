about: All three attempts stall. The relay cuts the call with no ptrace permission, and sees its retry answered.
source: written
settings: {relay: true}
timeline:
  - {at: 0s, request: once, hedge: stalls, may_cut: false, expect: healthy}
  - {at: 1m, actions: [hedge]}
  - {at: 2m, actions: [hedge]}
  - {at: 9m, expect: FROZEN, actions: [snapshot, cut]}
  - {at: 9m5s, tokens: every 200ms, expect: healthy}
  - {at: 9m30s, waiter: none, expect: IDLE, actions: [cut_verified answered]}
