about: A reply outlasts hold_for and then stalls, so it cannot be raced. After the cut the daemon never asks again.
source: written
settings: {relay: true}
timeline:
  - {at: 0s, request: once, tokens: every 200ms, cut: moves_on, expect: healthy}
  - {at: 1m30s, tokens: never}
  - {at: 8m30s, expect: FROZEN, actions: [snapshot, cut]}
  - {at: 8m35s, expect: IDLE}
  - {at: 8m45s, actions: [cut_verified moved_on]}
  - {at: 9m35s, actions: [cut_verified not_retried]}
