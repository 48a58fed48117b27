about: The tree holds a tmux server. It is left alone, and looked at again less and less often.
source: written
settings: {freeze_after: 2m}
timeline:
  - {at: 0s, pending: 1, snapshot: unsafe, expect: WAITING}
  - {at: 2m, expect: FROZEN, actions: [snapshot, held refused, page]}
  - {at: 2m5s, actions: [snapshot]}
  - {at: 2m15s, actions: [snapshot]}
  - {at: 2m35s, actions: [snapshot]}
  - {at: 3m}
