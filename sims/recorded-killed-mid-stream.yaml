version: 1
about: A daemon is killed with SIGKILL in the middle of a stream.
source: recorded
interval: 5s
daemons:
  "crash": {mode: armed}
timeline:
  - {at: 0s, reply: once, expect: IDLE}
  - {at: 20s, pending: 1, expect: WAITING}
  - {at: 29.999s, expect: WORKING}
  - {at: 59.999s, process: gone, expect: DEAD, actions: [snapshot, restart, page]}
readings:
  elapsed_ms: 0 4999 5002 4998 5001 5000 4999 5000x2 5003 4997 5003 4997
  cpu_ms: _x5 0x6 10 _
  tcp_bytes: _x5 1560x7 _
