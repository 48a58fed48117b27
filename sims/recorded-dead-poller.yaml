version: 1
about: A poller has lost its connection and goes on logging, while a message arrives every minute.
source: recorded
interval: 5s
daemons:
  "poller": {mode: shadow}
timeline:
  - {at: 0s, expect: IDLE}
  - {at: 24.039s, reply: once}
  - {at: 44.039s, pending: 1, expect: WAITING}
  - {at: 1m24.038s, pending: 2}
  - {at: 2m24.041s, pending: 3}
  - {at: 3m24.038s, pending: 4}
  - {at: 4m24.038s, pending: 5}
  - {at: 5m24.038s, pending: 6}
  - {at: 6m24.038s, pending: 7}
  - {at: 7m24.038s, pending: 8}
  - {at: 7m49.041s, expect: FROZEN, actions: [snapshot, would_restart, page]}
  - {at: 8m24.038s, pending: 9}
readings:
  elapsed_ms: 0 958 942 605 789 746 4998 5000 5003 4998 4999 5002 4998 5001 5000 4999 5000x2 5003 4997 5003 4997 52 416
    4532 5008 4992 5000x6 5002 4998 5003 4997 5001 4999 5000x2 118 4887 4995 5000x5 5002 4998 5000 5003 81 342 4576 5004
    4997x2 5002 4998 5000x7 5004 4996 5000x3 5003 4997 5000x2 5003 4999 4998 5004 4996 5000x7 5004 4996 5004 4996 5007
    4993 5002 4998 5000x6 5003 281 81 76 4488 71 715 4286 5000 4999 5003 4997 5000 133 547 4321 5000x3 4999 5003 4997
    5000 5003 4997 5000x2 5001 4999 5000x3
  cpu_ms: _x14 0x5 10 0x9 10 0x5 10 0x7 10 0x3 10 0x8 10 0x7 10 0 10 0x9 10x2 0x5 10 0x3 10 0x6 10 0x2 10 0x4 10 0x11 10
    0x9 10 0x5 10 0x3 10
  tcp_bytes: _x14 0x121
