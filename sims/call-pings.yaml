about: A call brings only pings, at more than tcp_rate. It is cut at pings_after, and not at freeze_after.
source: written
settings: {model: true}
timeline:
  - {at: 0s, request: once, tokens: once, pings: 60 B every 400ms, tcp: 150 B/s, expect: healthy}
  - {at: 20m5s, expect: FROZEN, actions: [snapshot, cut]}
  - {at: 20m10s, expect: WORKING, actions: [cut_verified new_request]}
