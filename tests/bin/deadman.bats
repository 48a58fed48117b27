#!/usr/bin/env bats

setup() {
    deadman=$BATS_TEST_DIRNAME/../../bin/nervous-deadman
    export NERVOUS_HOME="$BATS_TEST_TMPDIR/a hôme 100%" TMPDIR=$BATS_TEST_TMPDIR
    mkdir -p "$NERVOUS_HOME/run/deadman"
    pages=$NERVOUS_HOME/pages
    read -r boot </proc/sys/kernel/random/boot_id
    pagers 'cat >> pages'
}

pagers() {
    local command number=0
    {
        printf '1\0'
        for command; do
            printf '%s\0' "key$((++number))" command "pager $number" 2 "$command" $'NERVOUSPAGEID NERVOUSTIMESINCECYCLE\n'
        done
    } >"$NERVOUS_HOME/run/deadman/pagers"
}

uptime_s() { cut -d. -f1 /proc/uptime; }

# beat AGE STALE_AFTER [BOOT]
beat() { echo "$(($(date +%s) - $1)) $2 $(($(uptime_s) - $1)) ${3:-$boot} watch" >"$NERVOUS_HOME/heartbeat"; }

# booted_ago SECONDS COMMAND...
booted_ago() {
    unshare --time --fork true 2>/dev/null || skip "a time namespace needs root, and Linux 5.6"
    run unshare --time --fork --boottime=$(($1 - $(uptime_s))) "${@:2}"
}

@test "the dead-man check says nothing while cycles run" {
    beat 5 600
    run "$deadman"
    [[ $status -eq 0 && -z $output && ! -e $pages ]]
}

@test "the dead-man check pages once for each silence" {
    beat 9 1
    for _ in 1 2 3; do
        run "$deadman"
        [ "$status" -eq 3 ]
    done
    [ -z "$output" ]
    [[ $(<"$pages") =~ ^silent-[0-9-]+\ [0-9]+s$ ]]
    beat 3 1
    run "$deadman"
    [ "$(sort -u "$pages" | wc -l)" -eq 2 ]
}

@test "the dead-man check retries only the pagers that failed or hung" {
    pagers 'cat >> pages' 'test -e mended && cat >> second' 'test -e mended || sleep 600; cat >> third'
    beat 9 1
    run "$deadman"
    [[ $status -eq 1 && $output == *"(pager 2) did not take"* && $output == *"(pager 3) did not take"* ]]
    touch "$NERVOUS_HOME/mended"
    run "$deadman"
    [ "$status" -eq 3 ]
    [ "$(cat "$pages" "$NERVOUS_HOME"/{second,third} | wc -l)" -eq 3 ]
}

@test "dead-man checks that overlap page once between them" {
    beat 9 1
    local runs=()
    for _ in 1 2 3; do
        "$deadman" 2>/dev/null 3>&- &
        runs+=($!)
    done
    wait "${runs[@]}" || true
    [ "$(wc -l <"$pages")" -eq 1 ]
}

@test "a timer gets its turn after a watch, and a late tick excuses no silence" {
    beat 9 1
    "$deadman" --period 60
    [ ! -e "$pages" ]
    beat 9 99999
    sed -i s/watch/tick/ "$NERVOUS_HOME/heartbeat"
    run "$deadman" --period 1
    [ "$status" -eq 3 ]
}

@test "a step of the wall clock is not silence" {
    echo "1000000000 600 $(uptime_s) $boot watch" >"$NERVOUS_HOME/heartbeat"
    "$deadman"
    [ ! -e "$pages" ]
}

@test "after a reboot the supervisor gets three minutes, and no more" {
    echo "$(($(date +%s) - 36000)) 1 999999 another-boot watch" >"$NERVOUS_HOME/heartbeat"
    booted_ago 60 "$deadman"
    [[ $status -eq 0 && ! -e $pages ]]
    booted_ago 200 "$deadman"
    [[ $status -eq 3 && $(<"$pages") == *" 10h" ]]
}

@test "a heartbeat that is damaged, or was never written, is silence too" {
    mkdir "$BATS_TEST_TMPDIR/quick"
    ln -s "$(type -P true)" "$BATS_TEST_TMPDIR/quick/sleep"
    # shellcheck disable=SC2016
    echo 'a[$(touch ran)] 08 x' >"$NERVOUS_HOME/heartbeat"
    booted_ago 1000 env PATH="$BATS_TEST_TMPDIR/quick:$PATH" "$deadman"
    [[ $status -eq 3 && $(<"$pages") == "silent-never unknown" && ! -e $NERVOUS_HOME/ran ]]
}

@test "in a read-only home the dead-man check still pages only once" {
    unshare --mount true 2>/dev/null || skip "a mount namespace needs root"
    pagers "cat >> '$BATS_TEST_TMPDIR/pages'"
    beat 9 1
    # shellcheck disable=SC2016
    run unshare --mount sh -c 'mount --bind -o ro "$NERVOUS_HOME" "$NERVOUS_HOME" && { "$0"; "$0"; }' "$deadman"
    [[ $status -eq 3 && $(wc -l <"$BATS_TEST_TMPDIR/pages") -eq 1 ]]
}

@test "the dead-man check says so when it has no pager, a newer list or no home" {
    beat 9 1
    pagers
    run "$deadman"
    [[ $status -eq 1 && $output == *"no pager to tell"* ]]
    printf '2\0' >"$NERVOUS_HOME/run/deadman/pagers"
    run "$deadman"
    [[ $status -eq 1 && $output == *"Upgrade nervous"* ]]
    NERVOUS_HOME=$BATS_TEST_TMPDIR/nowhere run "$deadman"
    [[ $status -eq 1 && $output == *"there is no home"* ]]
}
