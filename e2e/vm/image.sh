#!/usr/bin/env bash
# image.sh DIR builds a small Debian 12 guest in DIR: disk.img, vmlinuz, initrd.img, and
# the ssh key of its two accounts, root and the ordinary user ada.
set -euo pipefail
mkdir -p "$1"
cd "$1"
rm -rf root disk.img disk.tmp key key.pub

debootstrap --variant=minbase \
	--include=linux-image-cloud-amd64,systemd-sysv,libpam-systemd,dbus,dbus-user-session,polkitd,udev,openssh-server,procps \
	bookworm root ${MIRROR:+"$MIRROR"} >debootstrap.log

echo guest >root/etc/hostname
echo '/dev/vda / ext4 defaults 0 1' >root/etc/fstab
printf '[Match]\nName=e*\n[Network]\nAddress=10.0.2.15/24\n' >root/etc/systemd/network/guest.network
chroot root systemctl --quiet enable systemd-networkd
chroot root systemctl --quiet mask systemd-networkd-wait-online
chroot root useradd --create-home --shell /bin/bash ada

ssh-keygen -q -t ed25519 -N '' -C test -f key
for home in /root /home/ada; do
	install -D -m 644 key.pub "root$home/.ssh/authorized_keys"
done
chroot root chown -R ada: /home/ada

cp root/boot/vmlinuz-* vmlinuz
cp root/boot/initrd.img-* initrd.img
mke2fs -q -t ext4 -d root disk.tmp 2G
rm -rf root
mv disk.tmp disk.img
