about: Each retry begins its reply and stalls again. It gets twice the deadline, and after three cuts the daemon is restarted.
source: written
settings: {model: true}
timeline:
  - {at: 0s, request: once, expect: healthy}
  - {at: 7m, expect: FROZEN, actions: [snapshot, cut]}
  - {at: 7m5s, expect: healthy, actions: [cut_verified new_request]}
  - {at: 7m10s, tokens: once}
  - {at: 21m10s, expect: FROZEN, actions: [snapshot, cut]}
  - {at: 21m15s, expect: healthy, actions: [cut_verified new_request]}
  - {at: 21m20s, tokens: once}
  - {at: 35m20s, expect: FROZEN, actions: [snapshot, cut]}
  - {at: 35m25s, expect: healthy, actions: [cut_verified new_request]}
  - {at: 49m25s, expect: FROZEN, actions: [snapshot, restart, page]}
  - {at: 49m30s, expect: IDLE}
  - {at: 49m35s, actions: [verified killed]}
