version: 1
about: A call through the openai SDK is silent for 2m40s and then answers. A deadline of 2m had raised a false alarm.
source: recorded
interval: 5s
ignore_actions: true
never: [restart, would_restart]
daemons:
  "thinker": {mode: shadow}
timeline:
  - {at: 0s, expect: any}
  - {at: 24.039s, reply: once}
  - {at: 44.039s, pending: 1}
  - {at: 3m24.038s, pending: 0, reply: once}
readings:
  elapsed_ms: 0 958 942 605 789 746 4998 5000 5003 4998 4999 5002 4998 5001 5000 4999 5000x2 5003 4997 5003 4997 52 416
    4532 5008 4992 5000x6 5002 4998 5003 4997 5001 4999 5000x2 118 4887 4995 5000x5
  cpu_ms: _x14 0x34 _
  tcp_bytes: _x14 0x34 _
