about: A hung terminal agent's spinner burns CPU. Only the twin whose `signs` leave out CPU is seen to be frozen.
source: written
settings: {freeze_after: 2m}
daemons:
  tuned: {signs: [reply, tcp]}
  untuned: {}
timeline:
  - {at: 0s, pending: 1, turn: awaiting_model, cpu: 25%, expect: WAITING}
  - {at: 5s, daemon: untuned, expect: WORKING}
  - {at: 2m, daemon: tuned, expect: FROZEN, actions: [snapshot, restart, page]}
