about: A permission prompt cannot be ruled out. A person is paged, and nothing is killed.
source: written
settings: {freeze_after: 2m}
timeline:
  - {at: 0s, pending: 1, turn: awaiting_model, prompt: true, expect: WAITING}
  - {at: 2m, expect: FROZEN, actions: [snapshot, held prompt, page]}
  - {at: 20m}
