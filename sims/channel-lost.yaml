about: A daemon loses its chat connection. A short break is nothing; one that lasts for freeze_after is paged.
source: written
timeline:
  - {at: 0s, expect: IDLE}
  - {at: 1m, lost_channels: irc.example.org:6697}
  - {at: 3m, lost_channels: none}
  - {at: 10m, lost_channels: irc.example.org:6697}
  - {at: 17m, expect: OVERDUE, actions: [signal deaf]}
  - {at: 30m, lost_channels: none, expect: IDLE, actions: [signal_over deaf]}
