#!/usr/bin/env bats
# The job's own logic, with scripts in the place of its neighbours. tests/schedule runs it with the real ones.

setup() {
    scripts="$BATS_TEST_TMPDIR/a bin"
    export NERVOUS_HOME="$BATS_TEST_TMPDIR/a hôme 100%"
    unset JOURNAL_STREAM INVOCATION_ID
    mkdir "$scripts" "$NERVOUS_HOME"
    cp "$BATS_TEST_DIRNAME/../../bin/nervous-cron" "$scripts"
    job=$scripts/nervous-cron calls=$NERVOUS_HOME/calls log=$NERVOUS_HOME/schedule.log
    # shellcheck disable=SC2016
    echo 'echo deadman >>"$NERVOUS_HOME/calls"' >"$scripts/nervous-deadman"
    nervous_does ''
}

# nervous_does CASES: the branches of a `case` on the subcommand.
nervous_does() {
    # shellcheck disable=SC2016
    printf '#!/bin/sh\ncd "$NERVOUS_HOME"\necho "$*" >>calls\ncase $1 in %s esac\n' "$1" >"$scripts/nervous"
    chmod +x "$scripts/nervous"
}

@test "the job runs each part in silence, and the refresh only now and then" {
    run "$job" --period 120 --metrics "a b.prom"
    [[ $status -eq 0 && -z $output && ! -e $log ]]
    [ "$(sort "$calls")" = $'deadman\nmetrics --period 120s --out a b.prom\nrefresh\ntick --period 120s' ]
    "$job"
    [[ $(grep -c tick "$calls") -eq 2 && $(grep -c refresh "$calls") -eq 1 ]]
    echo $(($(date +%s) - 300)) >"$NERVOUS_HOME/run/refreshed"
    "$job"
    [ "$(grep -c refresh "$calls")" -eq 2 ]
}

@test "a tick that finds a watch running is no news" {
    nervous_does 'tick) echo already running >&2; exit 75;;'
    run "$job"
    [[ $status -eq 0 && -z $output && ! -e $log ]]
}

@test "a hung refresh does not delay the tick, nor a hung tick the dead-man check" {
    # Each ends only once the others have begun.
    nervous_does 'tick|refresh) until grep -q deadman calls && grep -q tick calls && grep -q refresh calls; do sleep 0.1; done;;'
    NERVOUS_CRON_LIMIT_S=60 "$job"
}

@test "a tick that hangs is ended, and the metrics are still written" {
    nervous_does 'tick) sleep 600;;'
    NERVOUS_CRON_LIMIT_S=2 run "$job" --metrics m.prom
    [[ $status -eq 1 && $(<"$log") == *"tick: it was ended after 2s"* ]]
    grep -q metrics "$calls"
}

@test "with Python broken the dead-man check runs, and cron is given nothing to mail" {
    echo '#!/no/such/python' >"$scripts/nervous"
    run "$job"
    [[ $status -eq 1 && -z $output && $(<"$calls") == deadman && $(<"$log") == *"tick: "* ]]
}

@test "under systemd a slow tick does not hold up the next, and a failed one fails the service" {
    nervous_does 'tick) until [ -e go ]; do sleep 0.1; done; echo ended >>calls;;'
    INVOCATION_ID=1 "$job" --period 1 tick >/dev/null 2>&1 3>&-
    touch "$NERVOUS_HOME/go"
    until grep -q ended "$calls"; do sleep 0.1; done
    nervous_does 'tick) exit 1;;'
    INVOCATION_ID=1 run "$job" --period 600 tick
    [ "$status" -eq 1 ]
}

@test "the job's log does not grow for ever" {
    nervous_does 'tick) echo trouble;;'
    head -c 1000001 /dev/zero >"$log"
    "$job" tick
    [[ -e $log.1 && $(wc -l <"$log") -eq 1 ]]
}

@test "the job refuses a bad period, an unknown part and a missing home" {
    run "$job" --period 1m
    [[ $status -eq 1 && $output == *"whole number of seconds"* ]]
    run "$job" tock
    [[ $status -eq 1 && $output == *usage* ]]
    NERVOUS_HOME=$BATS_TEST_TMPDIR/nowhere run "$job"
    [[ $status -eq 1 && $output == *"there is no home"* && ! -e $calls ]]
}
