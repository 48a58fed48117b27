version: 1
about: A daemon gets SIGSTOP in the middle of a stream.
source: recorded
interval: 5s
daemons:
  "stopped": {mode: armed}
timeline:
  - {at: 0s, expect: IDLE}
  - {at: 24.039s, reply: once}
  - {at: 44.039s, pending: 1, expect: WAITING}
  - {at: 54.038s, expect: WORKING}
  - {at: 1m29.038s, expect: WAITING}
  - {at: 8m24.038s, expect: FROZEN, actions: [snapshot, restart, page]}
readings:
  elapsed_ms: 0 958 942 605 789 746 4998 5000 5003 4998 4999 5002 4998 5001 5000 4999 5000x2 5003 4997 5003 4997 52 416
    4532 5008 4992 5000x6 5002 4998 5003 4997 5001 4999 5000x2 118 4887 4995 5000x5 5002 4998 5000 5003 81 342 4576 5004
    4997x2 5002 4998 5000x7 5004 4996 5000x3 5003 4997 5000x2 5003 4999 4998 5004 4996 5000x7 5004 4996 5004 4996 5007
    4993 5002 4998 5000x6 5003 281 81 76 4488 71 715 4286 5000 4999 5003 4997 5000
  cpu_ms: _x14 0 10 0x100
  tcp_bytes: _x14 1560x7 1404 0x94
