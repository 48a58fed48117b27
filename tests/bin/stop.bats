#!/usr/bin/env bats

setup() {
    stop=$BATS_TEST_DIRNAME/../../bin/nervous-stop
    export NERVOUS_HOME="$BATS_TEST_TMPDIR/a hôme"
    mkdir "$NERVOUS_HOME"
}

@test "the kill switch goes on, twice is the same as once, and it goes off" {
    "$stop"
    "$stop" ON
    [ -e "$NERVOUS_HOME/STOP" ]
    "$stop" status
    "$stop" off
    [ ! -e "$NERVOUS_HOME/STOP" ]
    run "$stop" status
    [ "$status" -eq 3 ]
}

@test "the kill switch needs no Python and no PATH" {
    env -i NERVOUS_HOME="$NERVOUS_HOME" PATH=/nowhere "$BASH" "$stop"
    [ -e "$NERVOUS_HOME/STOP" ]
}

@test "the kill switch finds the default home, and one written with a tilde" {
    mkdir "$BATS_TEST_TMPDIR/.nervous"
    env -u NERVOUS_HOME HOME="$BATS_TEST_TMPDIR" "$stop"
    [ -e "$BATS_TEST_TMPDIR/.nervous/STOP" ]
    # shellcheck disable=SC2088
    env NERVOUS_HOME='~/a hôme' HOME="$BATS_TEST_TMPDIR" "$stop"
    [ -e "$NERVOUS_HOME/STOP" ]
}

@test "the kill switch keeps a note that a person left in STOP" {
    echo "migrating" >"$NERVOUS_HOME/STOP"
    "$stop"
    [ "$(cat "$NERVOUS_HOME/STOP")" = migrating ]
}

@test "the kill switch says so when it has stopped nothing" {
    run env NERVOUS_HOME="$BATS_TEST_TMPDIR/absent" "$stop"
    [ "$status" -eq 1 ]
    [[ $output == *"nothing was stopped"* ]]
    run "$stop" of
    [ "$status" -eq 1 ]
    [ ! -e "$NERVOUS_HOME/STOP" ]
}
