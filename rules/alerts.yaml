# Prometheus alert rules for the output of `nervous metrics`.
#
# An `alertmanager:` pager gives its alerts the same labels, so with both in use Alertmanager still sees one alert.
# A hang that is restarted at once is over between two scrapes, so a page also keeps its alert firing for ten minutes.
groups:
  - name: nervous
    rules:
      # The first half: cycles, or the writing of the file, have stopped. The second: the host or its exporter is gone.
      - alert: NervousSupervisorSilent
        expr: |
          group by (host, home) (
            timestamp(nervous_silent_after_timestamp_seconds) - nervous_silent_after_timestamp_seconds > 15
          ) or (
            group by (host, home) (max_over_time(nervous_silent_after_timestamp_seconds[1d]))
            unless group by (host, home) (max_over_time(nervous_silent_after_timestamp_seconds[3m]))
          )
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The supervisor on {{ $labels.host }} has gone silent
          description: No daemon of {{ $labels.home }} is known to be watched. Run `nervous doctor` there.

      - record: nervous:recent_page
        expr: group by (host, home, daemon, topic) (time() - nervous_last_page_timestamp_seconds < 600)

      # An incident must be open: there is none while a daemon is paused, or during manager_grace or unknown_after.
      # A hang whose call is being cut is not yet an alert.
      - record: nervous:daemon_unwell
        expr: |
          group by (host, home, daemon, state) (
            nervous_daemon_state == 1
            and on (host, home, daemon) nervous_daemon_in_incident == 1
            unless on (host, home, daemon) (
              nervous_daemon_paused == 1 or nervous_daemon_in_outage == 1 or nervous_daemon_cutting == 1
            )
          )

      - alert: NervousDaemonFrozen
        expr: |
          group by (host, home, daemon) (
            nervous:daemon_unwell{state="FROZEN"} or nervous:recent_page{topic="frozen"}
          )
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.daemon }} on {{ $labels.host }} has hung"
          description: Work was waiting, with no sign of life. `nervous incident list` there says what was done.

      - alert: NervousDaemonDead
        expr: |
          group by (host, home, daemon) (
            nervous:daemon_unwell{state="DEAD"} or nervous:recent_page{topic="dead"}
          )
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.daemon }} on {{ $labels.host }} has died"
          description: Its process was gone. `nervous incident list` there says what was done.

      - alert: NervousDaemonOverdue
        expr: |
          group by (host, home, daemon) (
            (
              nervous:daemon_unwell{state="OVERDUE"}
              unless on (host, home, daemon) nervous_daemon_signal{signal=~"failing|stuck_tool|deaf"} == 1
            ) or nervous:recent_page{topic="overdue"}
          )
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.daemon }} on {{ $labels.host }} is not replying"
          description: It is alive, but its oldest work has waited too long. Run `nervous explain {{ $labels.daemon }}`.

      - alert: NervousDaemonUnknown
        expr: |
          group by (host, home, daemon) (
            nervous:daemon_unwell{state="UNKNOWN"} or nervous:recent_page{topic="unknown"}
          )
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.daemon }} on {{ $labels.host }} cannot be measured"
          description: A sensor has failed, so a hang would not be seen. Run `nervous doctor` there.

      - alert: NervousDaemonHalted
        expr: |
          group by (host, home, daemon) (
            (nervous_daemon_mode{mode="halted"} == 1 and on (host, home, daemon) nervous:daemon_unwell)
            or nervous:recent_page{topic="halted"}
          )
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.daemon }} on {{ $labels.host }} has used up the restart budget"
          description: Fix the cause, and run `nervous resume {{ $labels.daemon }}` there.

      - alert: NervousDaemonStillDown
        expr: group by (host, home, daemon) (nervous:recent_page{topic="still_down"})
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.daemon }} on {{ $labels.host }} is still down"
          description: It has not been restarted. `nervous status` there says why, and what to do.

      # A signal is an alert for as long as it is raised.
      - record: nervous:signal
        expr: |
          group by (host, home, daemon, topic) (
            label_replace(nervous_daemon_signal == 1, "topic", "$1", "signal", "(.*)")
            unless on (host, home, daemon) nervous_daemon_paused == 1
          ) or nervous:recent_page{topic=~"failing|crash_loop|stuck_tool|deaf|expected_work|runaway"}

      - alert: NervousDaemonFailing
        expr: |
          group by (host, home, daemon) (
            nervous:signal{topic="failing"}
            unless on (host, home, daemon) nervous_last_page_timestamp_seconds{topic="api_error"}
          )
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.daemon }} on {{ $labels.host }} is failing"
          description: Its calls or runs all fail. `nervous status` there gives the error.

      - alert: NervousDaemonCrashLoop
        expr: group by (host, home, daemon) (nervous:signal{topic="crash_loop"})
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.daemon }} on {{ $labels.host }} is in a crash loop"
          description: Its own manager keeps starting it again. The page has its last output.

      - alert: NervousDaemonStuckTool
        expr: group by (host, home, daemon) (nervous:signal{topic="stuck_tool"})
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.daemon }} on {{ $labels.host }} is stuck on a tool"
          description: No result has come. `nervous status` there names the tool.

      - alert: NervousDaemonDeaf
        expr: group by (host, home, daemon) (nervous:signal{topic="deaf"})
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.daemon }} on {{ $labels.host }} has lost a channel"
          description: Messages cannot reach it, so it looks idle. Run `nervous status` there.

      - alert: NervousWorkMissing
        expr: group by (host, home, daemon) (nervous:signal{topic="expected_work"})
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.daemon }} on {{ $labels.host }} has got no work done"
          description: It is past its `expect_every`. Check its schedule.

      - alert: NervousDaemonRunaway
        expr: group by (host, home, daemon) (nervous:signal{topic="runaway"})
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.daemon }} on {{ $labels.host }} is running away"
          description: One turn does not end, or its token budget is spent. Run `nervous status` there.

      # Only as it is paged: a healthy daemon with a WebSocket to its model may read like this in every quiet hour.
      - alert: NervousDaemonUnwatched
        expr: group by (host, home, daemon) (nervous:recent_page{topic="unwatched"})
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.daemon }} on {{ $labels.host }} may be hung where it cannot be seen"
          description: "`nervous status` there names the address, and says how to make it certain."

      - alert: NervousWorkLost
        expr: group by (host, home, daemon) (nervous:recent_page{topic="work_lost"})
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.daemon }} on {{ $labels.host }} was restarted, and work was lost"
          description: It is running again. `nervous log --kind work_lost` there says what must be sent again.

      - alert: NervousCallCut
        expr: group by (host, home, daemon) (nervous:recent_page{topic="cut"})
        labels: {severity: warning}
        annotations:
          summary: "A hung model call of {{ $labels.daemon }} on {{ $labels.host }} was cut"
          description: "`nervous incident list` there says whether the daemon retried it."

      - alert: NervousRestartSpared
        expr: group by (host, home, daemon) (nervous:recent_page{topic="spared"})
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.daemon }} on {{ $labels.host }} was not restarted after all"
          description: The last look found it alive. Its deadline may be too short, so run `nervous calibrate` there.

      - alert: NervousProviderOutage
        expr: |
          group by (host, home) (
            nervous:recent_page{topic="outage"}
            or (nervous_daemon_in_outage == 1 and on (host, home, daemon) nervous_daemon_in_incident == 1)
          )
        labels: {severity: critical}
        annotations:
          summary: The daemons on {{ $labels.host }} have gone silent together
          description: The model provider seems to be down, so restarts are held. Run `nervous status` there.

      - alert: NervousSettingsMistake
        expr: group by (host, home) (nervous_settings_mistake == 1 or nervous:recent_page{topic="settings"})
        labels: {severity: critical}
        annotations:
          summary: The settings on {{ $labels.host }} have a mistake
          description: The last good ones are still running. Run `nervous doctor` there.

      # Whatever else the reflex pages about, such as a failed restart. Good news is no alert.
      - alert: NervousPage
        expr: |
          nervous:recent_page{
            topic!~"frozen|dead|overdue|unknown|halted|still_down|work_lost|cut|spared|outage|settings",
            topic!~"failing|crash_loop|stuck_tool|deaf|expected_work|runaway|unwatched",
            topic!~"test|resolved|settled|report|done|hedge_budget"
          }
        labels: {severity: critical}
        annotations:
          summary: The supervisor on {{ $labels.host }} has paged about {{ $labels.topic }}
          description: Run `nervous log --kind page` there.

      - alert: NervousPage
        expr: nervous:recent_page{topic=~"done|hedge_budget"}
        labels: {severity: warning}
        annotations:
          summary: The supervisor on {{ $labels.host }} has paged about {{ $labels.topic }}
          description: Run `nervous log --kind page` there.

      - alert: NervousPagesUndelivered
        expr: group by (host, home) (nervous_undelivered_pages > 0)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A pager on {{ $labels.host }} is not taking pages
          description: They are kept and retried. `nervous doctor` there says which pager, and why.
