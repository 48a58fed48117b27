about: The retry after a cut is refused, and the daemon gives up. That message is lost.
source: written
settings: {relay: true}
timeline:
  - {at: 0s, request: once, phase: whole, hedge: stalls, expect: healthy}
  - {at: 7m, actions: [hedge]}
  - {at: 14m, actions: [hedge]}
  - {at: 21m, expect: FROZEN, actions: [snapshot, cut]}
  - {at: 21m5s, expect: healthy}
  - {at: 21m10s, error: overloaded_error, expect: IDLE}
  - {at: 21m15s, actions: [cut_verified retrying]}
  - {at: 22m5s, actions: [cut_verified retry_failed]}
