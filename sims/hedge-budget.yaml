about: Twenty-one calls stall together. Twenty are sent again, one page says that the budget is spent, and in an hour it has room.
source: written
settings: {relay: true}
timeline:
  - {at: 0s, call: [a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u], request: once, expect: healthy}
  - {at: 1m, actions: [hedge, hedge, hedge, hedge, hedge, hedge, hedge, hedge, hedge, hedge, hedge, hedge, hedge, hedge, hedge, hedge, hedge, hedge, hedge, hedge, hedge_budget_spent]}
  - {at: 3m, call: u, waiter: none}
  - {at: 50m, request: once}
  - {at: 53m, waiter: none}
  - {at: 1h2m, request: once}
  - {at: 1h3m, actions: [hedge]}
