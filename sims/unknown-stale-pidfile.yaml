about: The pidfile names a process that may be a stranger. It is never signalled, and a person is paged when that lasts.
source: written
timeline:
  - {at: 0s, process: unsure, pending: 1, expect: UNKNOWN}
  - {at: 2m, actions: [page]}
  - {at: 40m}
