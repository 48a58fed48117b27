about: No call is cut while STOP exists.
source: written
settings: {model: true}
timeline:
  - {at: 0s, request: once, stop: true, expect: healthy}
  - {at: 7m, expect: FROZEN, actions: [snapshot, held stop, page]}
  - {at: 20m, stop: false, actions: [snapshot, cut]}
  - {at: 20m5s, expect: WORKING, actions: [cut_verified new_request]}
