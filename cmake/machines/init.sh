#!/busybox sh
# shellcheck shell=sh
# A guest's first process. It loads the drivers, moves to the disk, and then runs each line that
# arrives on the serial port as a command. guests.py is the other end.
set -e
for module in /modules/*; do /busybox insmod "$module"; done
/busybox mount -t devtmpfs none /dev
/busybox mount -t ext4 /dev/vda /disk
/busybox mount -o move /dev /disk/dev
/busybox cp /busybox /disk/busybox

# shellcheck disable=SC2016
exec /busybox switch_root /disk /bin/sh -c '
  export PATH=/usr/sbin:/usr/bin:/fallback
  /busybox mkdir -p /fallback /proc /sys /run /tmp /dev/pts /dev/shm
  /busybox mount -t proc none /proc
  /busybox --install -s /fallback
  mount -t sysfs none /sys
  mount -t devpts none /dev/pts
  for folder in /run /tmp /dev/shm; do mount -t tmpfs none $folder; done
  stty -echo -onlcr
  printf "\n@status 0\n"
  while read -r line; do
    sh -ec "$line" </dev/null 2>&1
    printf "\n@status %d\n" $?
  done'
