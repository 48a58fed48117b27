about: No call of a paused daemon is cut, and no one is paged.
source: written
settings: {model: true}
timeline:
  - {at: 0s, request: once, paused: true, expect: healthy}
  - {at: 7m, expect: FROZEN}
  - {at: 20m, paused: false, actions: [snapshot, cut]}
  - {at: 20m5s, expect: WORKING, actions: [cut_verified new_request]}
