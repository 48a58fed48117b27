about: Twenty calls hang together and use up the cut budget. The next hang is restarted; an hour on, calls are cut again.
source: written
settings: {model: true}
timeline:
  - {at: 0s, call: &all [a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t], request: once, expect: healthy}
  - {at: 7m, expect: FROZEN, actions: [snapshot, cut, cut, cut, cut, cut, cut, cut, cut, cut, cut, cut, cut, cut, cut, cut, cut, cut, cut, cut, cut]}
  - {at: 7m5s, expect: healthy, actions: [cut_verified new_request]}
  - {at: 8m, call: *all, tokens: once, waiter: none}
  - {at: 50m, request: once}
  - {at: 57m, expect: FROZEN, actions: [snapshot, restart, page]}
  - {at: 57m5s, expect: healthy}
  - {at: 57m10s, actions: [verified]}
  - {at: 1h1m, request: once}
  - {at: 1h8m, expect: FROZEN, actions: [snapshot, cut]}
