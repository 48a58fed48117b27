about: An agent waits out a usage limit. If it does not wake when it said it would, that is a hang.
source: written
settings: {freeze_after: 2m}
timeline:
  - {at: 0s, pending: 1, turn: backoff, expect: WAITING}
  - {at: 20m5s, turn: awaiting_model}
  - {at: 22m, expect: FROZEN, actions: [snapshot, restart, page]}
