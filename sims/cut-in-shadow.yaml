about: In shadow mode a hung call is captured and paged about, and is cut only once the daemon is armed.
source: written
settings: {model: true, mode: shadow}
timeline:
  - {at: 0s, request: once, expect: healthy}
  - {at: 7m, expect: FROZEN, actions: [snapshot, would_cut, page]}
  - {at: 20m, mode: armed, actions: [snapshot, cut]}
  - {at: 20m5s, expect: WORKING, actions: [cut_verified new_request]}
