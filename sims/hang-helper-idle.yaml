about: A local model server works for a while and then stops, with the daemon still waiting on it.
source: written
settings: {freeze_after: 2m, helpers: true}
timeline:
  - {at: 0s, pending: 1, helper_cpu: 350%, expect: WAITING}
  - {at: 5s, expect: WORKING}
  - {at: 10m, helper_cpu: none}
  - {at: 10m5s, expect: WAITING}
  - {at: 12m, expect: FROZEN, actions: [snapshot, restart, page]}
