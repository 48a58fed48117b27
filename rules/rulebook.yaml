# The reflex's rules. `nervous init` copies this file into the home, where it is yours to edit.
# After an edit: `nervous sim` and `nervous backtest` show what changes, `nervous corpus seal` lets agents boot again,
# and each armed daemon that the edit touches waits in shadow until you arm it again.
# The three laws are not here: they are code, and nothing in this file can turn them off.
version: 1

# Defaults. A daemon's entry in fleet.yaml can override any of them.
thresholds:
  freeze_after: 7m        # silence that makes a hang; a slow call that does not stream looks the same, so be generous
  pings_after: 20m        # a model call that brings only pings; a model that thinks for long looks the same
  hedge_after: 60s        # a relayed call with no token for this long gets a second attempt; the first goes on
  hedge_budget: 20/1h     # such attempts; each may be billed
  hold_for: 60s           # a reply is held until it is whole, or for this long after its first token
  overdue_after: 30m      # how long the oldest work may go unanswered
  unknown_after: 2m       # how long a sensor may fail before a page
  budget: 3/1h            # restarts in a sliding window, and restarts in a row that get no work done
  backoff: 20s            # the wait before a daemon that has died again is started again; it doubles each time
  well_after: 10m         # idle for this long after a restart clears the count of restarts that got no work done
  remind_after: 1h        # a daemon that stays down is paged about again this often
  cut_budget: 20/1h       # cuts of model calls; each retry may be billed again
  cut_grace: 1m           # a hang that still stands this long after its call was cut gets the next remedy
  ping_size: 110 B        # segments of one size, up to this, are pings: those are 53 to 99 B, and tokens 146 B or more
  cpu_rate: 5%            # of one core, over the whole process tree
  tcp_rate: 100 B/s       # keep-alive pings bring 8 to 25 B/s, and two tokens a second 240 or more
  burst_gap: 10s          # two bursts that keep up either rate are life if this close; further apart, it takes three
  large_cpu_burst: 1s     # a burst this large is life by itself
  large_tcp_burst: 16 KB
  manager_grace: 1m       # a dead daemon's own manager gets this long first
  start_within: 1m        # after a restart, the new process must appear within this time
  stay_up: 3s             # and stay up for this long

# When most of the daemons that have work are past half their freeze_after together, the provider is the suspect:
# one is restarted, and the rest are held until any of them replies.
outage:
  quorum: 3               # the fewest silent daemons that can make an outage
  hold: 30m               # the longest that they are held

# The first match wins. Each branch tests one reading against one threshold, and acts once an incident.
states:
  - state: DEAD
    when: {reading: gone, at_least: 1}
    do: [restart, page]
  - state: UNKNOWN
    when: {reading: failed_sensors, at_least: 1}
    after: unknown_after
    do: [page]
  - state: IDLE
    when: {reading: pending, at_most: 0}
  - state: FROZEN
    when: {reading: silence, at_least: freeze_after}
    do: [cut, restart, page]   # the gentlest first; only a daemon with `model` is ever cut
  - state: OVERDUE
    when: {reading: latency, at_least: overdue_after}
    do: [snapshot, page]
  - state: WORKING
    when: {reading: signs_of_life, at_least: 1}
  - state: WAITING
    when: {reading: pending, at_least: 1}
