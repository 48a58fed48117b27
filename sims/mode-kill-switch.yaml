about: While STOP exists, nothing is killed or started. When it goes, only what is still unwell is restarted.
source: written
settings: {freeze_after: 2m}
daemons: [hung, crashed, slow]
timeline:
  - {at: 0s, stop: true, expect: healthy}
  - {at: 0s, daemon: [hung, slow], pending: 1}
  - {at: 1m, daemon: crashed, process: gone, expect: DEAD, actions: [snapshot, held stop, page]}
  - {at: 2m, daemon: [hung, slow], expect: FROZEN, actions: [snapshot, held stop, page]}
  - {at: 5m, daemon: slow, pending: 0, reply: once, expect: IDLE}
  - {at: 10m, daemon: [hung, crashed], stop: false, actions: [snapshot, restart, page]}
