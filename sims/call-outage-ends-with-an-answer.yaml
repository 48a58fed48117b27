about: Daemons with no queue are held in an outage. An error does not end it, nor a reply that may be one. An answer does.
source: written
settings: {model: true, freeze_after: 2m}
daemons: [a, b, c]
timeline:
  - {at: 0s, request: once, may_cut: false, expect: healthy}
  - {at: 2m, daemon: a, expect: FROZEN, actions: [outage, snapshot, restart]}
  - {at: 2m, daemon: [b, c], expect: FROZEN, actions: [snapshot, held outage]}
  - {at: 2m5s, daemon: a, expect: healthy}
  - {at: 2m10s, daemon: a, actions: [verified killed]}
  - {at: 3m, daemon: a, once: {results: [{work: call, error: overloaded_error, status: 529}]}}
  - {at: 4m, daemon: a, once: {results: [{work: call, unread: true}]}}
  - {at: 5m, daemon: a, once: {results: [{work: call}]}, actions: [outage_over]}
  - {at: 5m, daemon: [b, c], actions: [snapshot, restart, page]}
