#!/usr/bin/env bash
# run.sh DEB installs the package in a Debian guest with real logind. An ordinary user starts
# a chamber and logs out. Its wakes must then fire with nobody logged in: one that comes due
# after a reboot, and one that came due while the power was cut.
# The guest is emulated and must reboot within four minutes, so run this on a quiet machine.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
deb=$1
image=${CI_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/cryochamber-ci}/vm

fail() {
	echo "FAIL: $*" >&2
	tail -n 40 "$work/console" >&2 || true
	exit 1
}
step() { printf '\n== %s (%d s)\n' "$*" $SECONDS; }

for tool in qemu-system-x86_64 debootstrap mke2fs ssh socat; do
	if ! command -v $tool >/dev/null; then
		echo "$tool is missing: apt install qemu-system-x86 debootstrap e2fsprogs openssh-client socat" >&2
		exit 1
	fi
done
if [ ! -f "$image/disk.img" ]; then
	step "building the guest in $image"
	"$here/image.sh" "$image"
fi

work=$(mktemp -d)
qemu=
trap '[ -z "$qemu" ] || kill -9 $qemu; rm -rf "$work"' EXIT
cp --sparse=always "$image/disk.img" "$work/disk.img"

# The guest can reach nothing. Its ssh port is forwarded from a free one on loopback.
power_on() {
	qemu-system-x86_64 -accel tcg -m 1024 -display none -nodefaults \
		-kernel "$image/vmlinuz" -initrd "$image/initrd.img" \
		-append 'root=/dev/vda rw console=ttyS0 quiet systemd.journald.forward_to_console=1' \
		-drive "file=$work/disk.img,format=raw,if=virtio" -device virtio-rng-pci \
		-nic user,model=virtio-net-pci,restrict=on,hostfwd=tcp:127.0.0.1:0-:22 \
		-monitor "unix:$work/monitor,server,nowait" \
		-chardev "file,id=console,path=$work/console,append=on" -serial chardev:console &
	qemu=$!
	await "qemu to start" find_port
}
find_port() {
	port=$(echo 'info usernet' | socat -t 2 - "unix-connect:$work/monitor" | awk '/HOST_FORWARD/ { print $4 }')
	[ -n "$port" ]
}
cut_power() {
	kill -9 $qemu
	wait $qemu 2>/dev/null || true
	qemu=
}

# login USER COMMAND is one whole login, through PAM.
login() {
	ssh -F none -p "$port" -i "$image/key" -o IdentitiesOnly=yes -o IdentityAgent=none -o BatchMode=yes -o ConnectTimeout=30 \
		-o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o LogLevel=ERROR "$1@127.0.0.1" "$2"
}
await() {
	local what=$1 deadline=$((SECONDS + 600))
	shift
	until "$@" >/dev/null 2>&1; do
		[ $SECONDS -lt $deadline ] || fail "waited ten minutes for $what"
		sleep 2
	done
}
# expect_wake N PATTERN waits for the agent's Nth report, and sets boot from it.
expect_wake() {
	local report
	await "session $1" grep -a "WAKE session=$1 .* END" "$work/console"
	report=$(grep -ao "WAKE session=$1 .* END" "$work/console")
	echo "$report"
	[[ $report =~ $2 ]] || fail "session $1 does not match '$2'"
	[[ $report != *"boot=${boot:-none}"* ]] || fail "session $1 ran before the guest went down"
	boot=${report##*boot=}
}

step "booting, and installing $(basename "$deb")"
power_on
await "the guest to boot" login root 'test ! -e /run/nologin'
login root 'cat >/tmp/cryochamber.deb && dpkg -i /tmp/cryochamber.deb && cryo --version' <"$deb"

step "ada starts a chamber and logs out"
login ada 'cat >agent.sh && chmod +x agent.sh' <"$here/agent.sh"
login ada 'test ! -e /var/lib/systemd/linger/ada && cryo init chamber --agent ~/agent.sh && cd chamber &&
	echo "Report each wake." >plan.md && SAVED_KEY=kept cryo start'
expect_wake 1 'user=ada .*key=kept'
await "the chamber to sleep" login ada 'cryo status --dir chamber --json | grep sleeping'
login ada 'cryo status --dir chamber && systemctl --user list-timers && test -e /var/lib/systemd/linger/ada' ||
	fail "the chamber is not safely asleep"
await "ada's sessions to close" login root '! loginctl list-sessions | grep ada && ! pgrep -a cryo'

step "rebooting; nobody logs in"
login root 'systemctl reboot' || true # the connection may drop first
expect_wake 2 'user=ada logins=0 key=kept late=[0-9]{1,2} '

step "cutting the power until the next wake is overdue; nobody logs in"
sleep 10 # for the session to be recorded
cut_power
sleep 45
power_on
expect_wake 3 'user=ada logins=0 key=kept'

step "ada logs in and looks"
await "the chamber to complete" login ada 'cryo status --dir chamber --json | grep "\"complete\""'
login ada 'cryo history --dir chamber'
outcomes=$(login ada 'cryo history --dir chamber --json' | sed -n 's/.*"outcome": "\(.*\)".*/\1/p' | xargs)
[ "$outcomes" = "hibernated hibernated completed" ] || fail "the sessions ended as: $outcomes"
await "the last run to exit" login ada '! pgrep -a cryo'
login ada '! { systemctl --user list-units --all; systemctl --user list-unit-files; } | grep "cryo-"' ||
	fail "those units outlived the chamber"
step PASS
