#!/usr/bin/env bash
# bare-debian.sh TREE COMMAND...: runs COMMAND, such as ./dev demo, on this repository's last commit
# in a bare Debian 12, which shows whether packages.txt is whole. It needs root and debootstrap.
# TREE is made on the first run and kept. Its mounts and processes end with the command.
set -euo pipefail

if (($# < 2 || EUID != 0)); then
  echo "Usage, as root: $0 TREE COMMAND..." >&2
  exit 2
fi
tree=$(realpath -m "$1")
shift
repository=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")

if [[ ! -f $tree/.bare-debian ]]; then
  if [[ -n $(ls -A "$tree" 2>/dev/null) ]]; then
    echo "$tree holds something else; name a new or empty folder" >&2
    exit 2
  fi
  debootstrap --variant=minbase bookworm "$tree" >&2
  printf '#!/bin/sh\nexit 101\n' >"$tree/usr/sbin/policy-rc.d"
  chmod +x "$tree/usr/sbin/policy-rc.d"
  mkdir "$tree/edgedsm" "$tree/outer"
  touch "$tree/.bare-debian"
fi
cp /etc/hosts "$tree/etc/hosts"

# Only what has changed is copied, so a later run rebuilds only that.
git_here() { GIT_INDEX_FILE=$tree/.index git -C "$repository" --work-tree="$tree/edgedsm" "$@"; }
git_here read-tree --reset -u HEAD

# Not chroot, in which the kernel allows no user namespace.
# shellcheck disable=SC2016
exec unshare --mount --pid --fork --kill-child sh -ec '
  tree=$1
  shift
  mount --bind "$tree" "$tree"
  cd "$tree"
  mount -t proc proc proc
  mount --rbind /dev dev
  mount --rbind /sys sys
  pivot_root . outer
  umount --lazy /outer
  cd /edgedsm
  env -i HOME=/root PATH=/usr/sbin:/usr/bin:/sbin:/bin "$@"' - "$tree" "$@"
