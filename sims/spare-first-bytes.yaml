about: A stream's first bytes come during the snapshot. Armed or in shadow, the verdict waits for the next reading.
source: written
settings: {freeze_after: 2m}
daemons:
  armed: {}
  shadow: {mode: shadow}
timeline:
  - {at: 0s, pending: 1, during_snapshot: {tcp: [300 B, 300 B/s]}, expect: WAITING}
  - {at: 2m, expect: FROZEN, actions: [snapshot]}
  - {at: 2m5s, expect: WORKING}
