about: A model thinks for 18 minutes behind pings. With no record of how long it usually takes, it is not sent again.
source: written
settings: {relay: true}
timeline:
  - {at: 0s, request: once, phase: thinking, pings: every 15s, expect: healthy}
  - {at: 18m, waiter: none, expect: IDLE}
