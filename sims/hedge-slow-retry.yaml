about: The retry after a cut streams for longer than cut_grace. The cut is told first, and the answer when it comes.
source: written
settings: {relay: true, hedge_budget: 1/1h}
timeline:
  - {at: 0s, request: once, hedge: stalls, expect: healthy}
  - {at: 1m, actions: [hedge]}
  - {at: 2m, actions: [hedge_budget_spent]}
  - {at: 8m, expect: FROZEN, actions: [snapshot, cut]}
  - {at: 8m5s, tokens: every 200ms, expect: healthy}
  - {at: 9m5s, actions: [cut_verified retrying]}
  - {at: 9m30s, supervisor: restarts}
  - {at: 11m, waiter: none, expect: IDLE, actions: [cut_verified answered]}
