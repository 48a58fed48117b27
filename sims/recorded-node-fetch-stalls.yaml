version: 1
about: A stream read with Node's fetch stalls after its first token.
source: recorded
interval: 5s
daemons:
  "node": {freeze_after: 3m, mode: armed}
timeline:
  - {at: 0s, expect: IDLE}
  - {at: 24.039s, reply: once}
  - {at: 44.039s, pending: 1, expect: WAITING}
  - {at: 3m44.041s, expect: FROZEN, actions: [snapshot, restart, page]}
readings:
  elapsed_ms: 0 958 942 605 789 746 4998 5000 5003 4998 4999 5002 4998 5001 5000 4999 5000x2 5003 4997 5003 4997 52 416
    4532 5008 4992 5000x6 5002 4998 5003 4997 5001 4999 5000x2 118 4887 4995 5000x5 5002 4998 5000 5003
  cpu_ms: _x14 10 0 10x2 20 10x2 0x3 10x2 0 10x3 0 10x2 0 10x2 0 10 20 10 0 10 0 10 0 10 0 10x2 0 10x2 0
  tcp_bytes: _x14 0x39
