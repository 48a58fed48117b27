about: Its request hangs at an address that is not in its entry. That is not IDLE, and nothing is cut on a guess.
source: written
timeline:
  - {at: 0s, reading: {elsewhere: [{address: "198.51.100.7:443", id: a, model_port: true}]}, expect: IDLE}
  - {at: 7m, expect: UNKNOWN, actions: [signal unwatched]}
  - {at: 20m, reading: {elsewhere: []}, expect: IDLE, actions: [signal_over unwatched]}
