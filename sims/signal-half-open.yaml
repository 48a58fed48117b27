about: A chat socket that was pinged steadily goes silent, and stays ESTABLISHED.
source: written
timeline:
  - {at: 0s, reading: {channels: [{address: "chat.example.org:443", heard_bytes: 30}]}, expect: IDLE}
  - {at: 10m, reading: {channels: [{address: "chat.example.org:443"}]}}
  - {at: 17m, expect: OVERDUE, actions: [signal deaf]}
  - {at: 30m, process: new, expect: IDLE, actions: [signal_over deaf]}
