about: A held reply stalls half way. A second attempt is answered a minute later, with no incident and no page.
source: written
settings: {relay: true}
timeline:
  - {at: 0s, request: once, tokens: every 200ms, expect: healthy}
  - {at: 40s, tokens: never}
  - {at: 1m40s, actions: [hedge]}
  - {at: 1m45s, expect: IDLE}
