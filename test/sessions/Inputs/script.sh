#!/bin/sh
# script.sh TOOL PROGRAM: what a user of LTTng might have written. Prints whether each step worked.
tool=$1 program=$2
step() {
  if "$tool" "$@" > /dev/null 2>&1; then echo "worked: $*"; else echo "failed: $*"; fi
}

step create plain --output "$PWD/plain"
step create plain
step start
step stop
step enable-event --userspace
step enable-channel --userspace big --subbuf-size=1M --num-subbuf=3 --switch-timer=100000
step enable-channel -u big
step enable-channel -u files --tracefile-count 2
step enable-channel -u quiet --overwrite
step list plain
step status
step enable-event -u -c big 'shop:*' --exclude shop:debug --filter 'id < 8 && name != "b*"'
step enable-event -u -c quiet -a --loglevel TRACE_WARNING
step enable-event -u -c quiet -a --loglevel TRACE_WARNING
step add-context -u -t vpid -t vtid -t procname
step add-context -u -t vpid
step add-context -u -t nonsense
step save -o "$PWD/saved" plain
step start
step start
step enable-channel -u late
"$program" 0
step disable-event -u -c big 'shop:*'
step disable-event -u -c big shop:never
step enable-event -u -c big shop:debug,shop:sale --loglevel-only TRACE_DEBUG
"$program" 10
step rotate
step disable-channel -u quiet
step untrack -u --vpid --all
"$program" 20
step track -u --vpid --all
"$program" 30
step view
step snapshot record
step stop
step rotate
step rotate
step destroy
step destroy plain

step create flight --snapshot -o "$PWD/flight"
step enable-event -u shop:sale -f 'id & 3 == 1'
step snapshot record
step start
"$program" 0
step clear
"$program" 40
step snapshot record --name first
step snapshot add-output "$PWD/other"
step enable-rotation --timer 1s

step load -i "$PWD/saved/plain.lttng" --override-name again --override-url "file://$PWD/again" plain
step set-session again
step set-session missing
step start
"$program" 0
step enable-rotation --size 10M
step disable-rotation --size
step disable-rotation --size
step add-trigger --name t --condition event-rule-matches --type user --name 'shop:*' --action notify
step list-triggers
step remove-trigger t
step remove-trigger t
step destroy --all
