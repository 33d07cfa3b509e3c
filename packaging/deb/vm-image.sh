#!/usr/bin/env bash
# Builds a small Debian 12 with systemd and a software Vulkan driver, as disk.img, vmlinuz and initrd.img in a folder.
# It runs whatever is written to its second serial port as a root shell's input.
set -euo pipefail
out=$1
mkdir -p "$out"
root=$(mktemp -d "$out/root.XXXX")
trap 'rm -rf --one-file-system "$root"' EXIT
mmdebstrap --quiet --variant=apt \
  --include=systemd-sysv,udev,dbus,linux-image-cloud-amd64,adduser,iproute2,curl,libvulkan1,mesa-vulkan-drivers \
  bookworm "$root" http://deb.debian.org/debian

echo board >"$root/etc/hostname"
echo '/dev/vda / ext4 defaults 0 0' >"$root/etc/fstab"
cat >"$root/etc/systemd/system/test-shell.service" <<'UNIT'
[Unit]
After=multi-user.target
[Service]
ExecStartPre=/bin/sh -c 'card=$$(ls /sys/class/net | grep ^e) && ip link set $$card up && ip address replace 10.0.2.15/24 dev $$card'
ExecStart=/bin/sh -c 'exec <>/dev/ttyS1 >&0 2>&0; stty raw -echo clocal; echo booted; cat | bash'
Restart=on-failure
[Install]
WantedBy=graphical.target
UNIT
systemctl --quiet --root "$root" enable test-shell.service
systemctl --quiet --root "$root" mask apt-daily.timer apt-daily-upgrade.timer getty@tty1.service getty-static.service

cp -L "$root/vmlinuz" "$root/initrd.img" "$out"
chmod 755 "$root"
mke2fs -q -t ext4 -d "$root" "$out/disk.img" 3G
