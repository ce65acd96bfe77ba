#!/bin/sh
# The guest's agent. It reports through the journal, which goes to the serial console,
# so that the test can watch without logging in.
set -eu
session=$(($(cat count 2>/dev/null || echo 0) + 1))
late=$(($(date +%s) - $(date -d "$(cat due 2>/dev/null || echo now)" +%s)))
logins=$(loginctl list-sessions --no-legend | wc -l)

case $session in
1) cryo-agent time '+4 minutes' >due ;;
2) cryo-agent time '+45 seconds' >due ;;
esac
echo $session >count
sync count due
if [ $session -lt 3 ]; then
	cryo-agent hibernate --wake "$(cat due)" --linger 0 --summary "session $session"
else
	cryo-agent hibernate --complete --summary "session $session"
fi
logger "WAKE session=$session user=$(id -un) logins=$logins key=${SAVED_KEY:-lost} late=$late boot=$(cat /proc/sys/kernel/random/boot_id) END"
