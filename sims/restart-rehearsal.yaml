about: A person rehearses a restart on a healthy daemon in shadow. It takes the whole path, and pages no one.
source: written
settings: {mode: shadow}
timeline:
  - {at: 0s, expect: IDLE}
  - {at: 1m, command: restart, actions: [snapshot, restart]}
  - {at: 1m10s, actions: [verified]}
