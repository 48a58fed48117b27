# promtool test rules alerts_test.yaml
# Each case asks for all the alerts that fire, so a second alert for one event fails it.
rule_files: [alerts.yaml]
evaluation_interval: 1m

tests:
  - name: a supervisor that goes silent, beside one that does not
    interval: 1m
    input_series:
      - series: nervous_silent_after_timestamp_seconds{host="a", home="h", instance="a:9100"}
        values: 80+60x5 380x10
      - series: nervous_silent_after_timestamp_seconds{host="b", home="h", instance="b:9100"}
        values: 80+60x16
    promql_expr_test:
      - {expr: &firing 'sum without (alertstate) (ALERTS{alertstate="firing"})', eval_time: 7m}
      - expr: *firing
        eval_time: 8m
        exp_samples: &silent
          - {labels: '{alertname="NervousSupervisorSilent", severity="critical", host="a", home="h"}', value: 1}
    alert_rule_test:
      - alertname: NervousSupervisorSilent
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical, host: a, home: h}
            exp_annotations:
              summary: The supervisor on a has gone silent
              description: No daemon of h is known to be watched. Run `nervous doctor` there.

  - name: one missed scrape is nothing, and a host that is gone is silent for a day
    interval: 1m
    input_series:
      - series: nervous_silent_after_timestamp_seconds{host="a", home="h", instance="a:9100"}
        values: 80 140 stale 260 320 380 stale
    promql_expr_test:
      - {expr: *firing, eval_time: 3m}
      - {expr: *firing, eval_time: 4m}
      - {expr: *firing, eval_time: 10m, exp_samples: *silent}
      - {expr: *firing, eval_time: 23h, exp_samples: *silent}
      - {expr: *firing, eval_time: 25h}

  - name: a hang that was restarted between two scrapes
    interval: 1m
    input_series:
      - series: nervous_last_page_timestamp_seconds{host="a", home="h", daemon="bot", topic="frozen", job="node"}
        values: _ _ 100x20
    promql_expr_test:
      - {expr: *firing, eval_time: 1m}
      - expr: *firing
        eval_time: 2m
        exp_samples: &frozen
          - {labels: '{alertname="NervousDaemonFrozen", severity="critical", host="a", home="h", daemon="bot"}', value: 1}
      - {expr: *firing, eval_time: 13m}

  - name: a hang that stands is one alert, until it ends
    interval: 1m
    input_series:
      - series: nervous_last_page_timestamp_seconds{host="a", home="h", daemon="bot", topic="frozen"}
        values: 0x40
      - series: nervous_daemon_state{host="a", home="h", daemon="bot", state="FROZEN"}
        values: 1x30 0x10
      - series: nervous_daemon_in_incident{host="a", home="h", daemon="bot"}
        values: 1x30 0x10
    promql_expr_test:
      - {expr: *firing, eval_time: 1m, exp_samples: *frozen}
      - {expr: *firing, eval_time: 30m, exp_samples: *frozen}
      - {expr: *firing, eval_time: 32m}

  - name: a daemon that is paused, or within its grace, or halted but well, is no alert
    interval: 1m
    input_series:
      - {series: 'nervous_daemon_state{host="a", home="h", daemon="paused", state="FROZEN"}', values: 1x5}
      - {series: 'nervous_daemon_in_incident{host="a", home="h", daemon="paused"}', values: 1x5}
      - {series: 'nervous_daemon_paused{host="a", home="h", daemon="paused"}', values: 1x5}
      - {series: 'nervous_daemon_state{host="a", home="h", daemon="managed", state="DEAD"}', values: 1x5}
      - {series: 'nervous_daemon_in_incident{host="a", home="h", daemon="managed"}', values: 0x5}
      - {series: 'nervous_daemon_mode{host="a", home="h", daemon="well", mode="halted"}', values: 1x5}
      - {series: 'nervous_last_page_timestamp_seconds{host="a", home="h", topic="test"}', values: 0x5}
    promql_expr_test:
      - {expr: *firing, eval_time: 5m}

  - name: an outage is one alert, not one a daemon
    interval: 1m
    input_series:
      - {series: 'nervous_daemon_state{host="a", home="h", daemon="bot", state="FROZEN"}', values: 1x25}
      - {series: 'nervous_daemon_in_incident{host="a", home="h", daemon="bot"}', values: 1x25}
      - {series: 'nervous_daemon_in_outage{host="a", home="h", daemon="bot"}', values: 1x25}
      - {series: 'nervous_last_page_timestamp_seconds{host="a", home="h", topic="outage"}', values: 0x25}
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples: &outage
          - {labels: '{alertname="NervousProviderOutage", severity="critical", host="a", home="h"}', value: 1}
      - {expr: *firing, eval_time: 25m, exp_samples: *outage}

  - name: each of the other troubles
    interval: 1m
    input_series:
      - {series: 'nervous_daemon_state{host="a", daemon="x", state="DEAD"}', values: 1x11}
      - {series: 'nervous_daemon_mode{host="a", daemon="x", mode="halted"}', values: 1x11}
      - {series: 'nervous_daemon_state{host="a", daemon="y", state="OVERDUE"}', values: 1x11}
      - {series: 'nervous_daemon_state{host="a", daemon="z", state="UNKNOWN"}', values: 1x11}
      - {series: 'nervous_daemon_in_incident{host="a", daemon="x"}', values: 1x11}
      - {series: 'nervous_daemon_in_incident{host="a", daemon="y"}', values: 1x11}
      - {series: 'nervous_daemon_in_incident{host="a", daemon="z"}', values: 1x11}
      - {series: 'nervous_last_page_timestamp_seconds{host="a", daemon="y", topic="api_error"}', values: _x9 540x2}
      - {series: 'nervous_settings_mistake{host="a"}', values: 1x11}
      - {series: 'nervous_undelivered_pages{host="a"}', values: 2x11}
      - {series: 'nervous_undelivered_pages{host="b"}', values: 0x5 1x6}
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="NervousDaemonDead", severity="critical", host="a", daemon="x"}', value: 1}
          - {labels: '{alertname="NervousDaemonHalted", severity="critical", host="a", daemon="x"}', value: 1}
          - {labels: '{alertname="NervousDaemonOverdue", severity="critical", host="a", daemon="y"}', value: 1}
          - {labels: '{alertname="NervousDaemonUnknown", severity="critical", host="a", daemon="z"}', value: 1}
          - {labels: '{alertname="NervousPage", severity="critical", host="a", daemon="y", topic="api_error"}', value: 1}
          - {labels: '{alertname="NervousSettingsMistake", severity="critical", host="a"}', value: 1}
          - {labels: '{alertname="NervousPagesUndelivered", severity="warning", host="a"}', value: 1}

  - name: cuts, lost work and reminders have alerts of their own, and good news has none
    interval: 1m
    input_series:
      - {series: 'nervous_last_page_timestamp_seconds{host="a", daemon="x", topic="cut"}', values: 0x2}
      - {series: 'nervous_last_page_timestamp_seconds{host="a", daemon="x", topic="spared"}', values: 0x2}
      - {series: 'nervous_last_page_timestamp_seconds{host="a", daemon="x", topic="work_lost"}', values: 0x2}
      - {series: 'nervous_last_page_timestamp_seconds{host="a", daemon="x", topic="still_down"}', values: 0x2}
      - {series: 'nervous_last_page_timestamp_seconds{host="a", daemon="x", topic="deaf"}', values: 0x2}
      - {series: 'nervous_last_page_timestamp_seconds{host="a", daemon="x", topic="resolved"}', values: 0x2}
      - {series: 'nervous_last_page_timestamp_seconds{host="a", daemon="x", topic="settled"}', values: 0x2}
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples:
          - {labels: '{alertname="NervousCallCut", severity="warning", host="a", daemon="x"}', value: 1}
          - {labels: '{alertname="NervousRestartSpared", severity="warning", host="a", daemon="x"}', value: 1}
          - {labels: '{alertname="NervousWorkLost", severity="critical", host="a", daemon="x"}', value: 1}
          - {labels: '{alertname="NervousDaemonStillDown", severity="critical", host="a", daemon="x"}', value: 1}
          - {labels: '{alertname="NervousDaemonDeaf", severity="critical", host="a", daemon="x"}', value: 1}

  - name: a hang is an alert only if it outlasts its cut
    interval: 1m
    input_series:
      - {series: 'nervous_daemon_state{host="a", home="h", daemon="bot", state="FROZEN"}', values: 1x3}
      - {series: 'nervous_daemon_in_incident{host="a", home="h", daemon="bot"}', values: 1x3}
      - {series: 'nervous_daemon_cutting{host="a", home="h", daemon="bot"}', values: 1 1 0 0}
    promql_expr_test:
      - {expr: *firing, eval_time: 1m}
      - {expr: *firing, eval_time: 2m, exp_samples: *frozen}

  - name: a signal is one alert while it is raised, and stands for the overdue work that it explains
    interval: 1m
    input_series:
      - {series: 'nervous_daemon_signal{host="a", daemon="x", signal="stuck_tool"}', values: 0x6 1x23 0x5}
      - {series: 'nervous_daemon_signal{host="a", daemon="x", signal="failing"}', values: 0x35}
      - {series: 'nervous_daemon_state{host="a", daemon="x", state="OVERDUE"}', values: 0x6 1x23 0x5}
      - {series: 'nervous_daemon_in_incident{host="a", daemon="x"}', values: 0x6 1x23 0x5}
      - {series: 'nervous_daemon_signal{host="a", daemon="paused", signal="deaf"}', values: 1x35}
      - {series: 'nervous_daemon_paused{host="a", daemon="paused"}', values: 1x35}
    promql_expr_test:
      - {expr: *firing, eval_time: 6m}
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="NervousDaemonStuckTool", severity="critical", host="a", daemon="x"}', value: 1}
      - {expr: *firing, eval_time: 32m}
