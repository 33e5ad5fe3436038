#!/usr/bin/env bash
# Checks the model of release, acquire and miss with Spin: it must hold as the code has it, hold
# without the redundant fences, and read stale data without any one necessary fence or wait.
set -euo pipefail

model=$(cd "$(dirname "$0")" && pwd)
command -v spin >/dev/null || { echo "check.sh: spin is not installed" >&2; exit 2; }
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

spin -a "$model/lrc.pml"
"${CC:-cc}" -w -O1 -DSAFETY -DNOREDUCE -DVECTORSZ=2048 -DMEMLIM=4096 -o pan pan.c

# expect holds|fails [WHAT_TO_REMOVE...]
expect() {
  local wanted=$1 found=broken name removed=()
  shift
  for name in "$@"; do removed+=("WITHOUT_$name=1"); done
  env -i "${removed[@]}" ./pan -n -w20 >log || true
  if grep -q 'assertion violated .*truth' log; then
    found=fails
  elif grep -q 'errors: 0' log && ! grep -Eq 'not completed|too small|MEMLIM' log; then
    found=holds
  fi
  printf '%-6s %8s states  without: %s\n' "$found" "$(awk '/states, stored/ {print $1}' log)" \
    "${*:-nothing}"
  if [[ $found != "$wanted" ]]; then
    cat log
    echo "check.sh: expected that it $wanted" >&2
    exit 1
  fi
}

expect holds
expect holds request_forward pass_backward
for necessary in version_backward version_forward head_backward head_forward miss_forward \
  notice_wait home_wait version_check; do
  expect fails "$necessary"
done
