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

      # In an incident, since the reflex opens none while a daemon is paused, or its manager or sensor has its grace.
      - record: nervous:daemon_unwell
        expr: |
          group by (host, home, daemon, state) (
            nervous_daemon_state == 1
            and on (host, home, daemon) nervous_daemon_in_incident == 1
            unless on (host, home, daemon) (nervous_daemon_paused == 1 or nervous_daemon_in_outage == 1)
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
            nervous:daemon_unwell{state="OVERDUE"} or nervous:recent_page{topic="overdue"}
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
          description: Mend the cause, and run `nervous resume {{ $labels.daemon }}` there.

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

      # Whatever else the reflex pages about, such as a failed restart or an expired login.
      - alert: NervousPage
        expr: nervous:recent_page{topic!~"frozen|dead|overdue|unknown|halted|outage|settings|test"}
        labels: {severity: critical}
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
