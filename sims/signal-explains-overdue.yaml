about: A message is overdue because a tool is stuck. The signal is raised with the rulebook's page, and stands for it.
source: written
timeline:
  - {at: 0s, pending: 1, turn: tool_running, expect: WAITING}
  - {at: 1m, reading: {tool: {name: look_up_order, id: a}}}
  - {at: 30m, expect: OVERDUE, actions: [signal stuck_tool, snapshot, page]}
  - {at: 40m}
