about: A build takes 25 minutes, which is nothing. The next tool's result never comes, and the page names it.
source: written
timeline:
  - {at: 0s, reading: {tool: {name: build, id: a}}, expect: IDLE}
  - {at: 25m, reading: {tool: {name: look_up_order, id: b}}}
  - {at: 55m, expect: OVERDUE, actions: [signal stuck_tool]}
  - {at: 2h, reading: {tool: none}, expect: IDLE, actions: [signal_over stuck_tool]}
