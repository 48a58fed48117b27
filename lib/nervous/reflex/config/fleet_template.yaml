# The daemons that nervous watches. `nervous run` and `nervous add` write entries, and `nervous set` changes them.
# Relative paths and commands are taken from this folder. A running `nervous watch` takes up edits by itself.
version: 1

interval: 5s          # between the cycles of `nervous watch`
soak: 72h             # time in shadow before a daemon can be armed
fleet_kill_budget: 10/1h   # kills, over all daemons; starting one that is already dead does not count

# Who is told: `nervous notify add`. A daemon cannot be armed until a test page has been delivered.
# notify:
#   - url: ntfy://my-topic        # any Apprise URL
#   - command: ./page.sh          # gets the page as JSON on standard input

daemons:
  # support-bot:
  #   pidfile: ~/bot/bot.pid      # which process; or match, unit, tmux, container
  #   model: auto                 # where it calls its model; or a list of URLs
  #   inbox: ~/bot/inbox          # what is waiting; or transcript, pending_command, pending_sql
  #   start: ~/bot/run.sh         # how to bring it back; or restart, if it has its own manager
  #   freeze_after: 7m
