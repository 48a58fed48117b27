about: A message is overdue because a tool is stuck. One page names the tool, and the rulebook's own is left out.
source: written
timeline:
  - {at: 0s, pending: 1, turn: tool_running, expect: WAITING}
  - {at: 1m, reading: {tool: {name: look_up_order, id: a}}}
  - {at: 30m, expect: OVERDUE, actions: [signal stuck_tool, snapshot]}
  - {at: 40m}
