#!/usr/bin/env bash
# Checks the model of release, acquire, miss and loans with Spin: it must hold even without the
# redundant fences, and read stale data without any one necessary fence, wait or rule of a loan.
set -euo pipefail

model=$(cd "$(dirname "$0")" && pwd)
command -v spin >/dev/null || { echo "check.sh: spin is not installed" >&2; exit 2; }
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

spin -a "$model/lrc.pml"
"${CC:-cc}" -w -O0 -DSAFETY -DNOREDUCE -DVECTORSZ=2048 -DMEMLIM=4096 -o pan pan.c

# expect holds|fails PROGRAM|all [WHAT_TO_REMOVE...]
expect() {
  local wanted=$1 program=$2 found=broken name variables=()
  shift 2
  [[ $program == all ]] || variables+=("PROGRAM=$program")
  for name in "$@"; do variables+=("WITHOUT_$name=1"); done
  env -i "${variables[@]}" ./pan -n -w20 >log || true
  if grep -q 'assertion violated .*truth' log; then
    found=fails
  elif grep -q 'errors: 0' log && ! grep -Eq 'not completed|too small|MEMLIM' log; then
    found=holds
  fi
  printf '%-6s %8s states  %-13s  without: %s\n' "$found" \
    "$(awk '/states, stored/ {print $1}' log)" "$program" "${*:-nothing}"
  if [[ $found != "$wanted" ]]; then
    cat log
    echo "check.sh: expected that it $wanted" >&2
    exit 1
  fi
}

# Removing a fence only adds orders of events, so these two searches cover the code's own too.
expect holds all request_forward pass_backward recall_backward
expect holds all request_forward pass_backward miss_handler

expect fails chain version_backward
expect fails rewrite version_forward
expect fails relay head_backward
expect fails ring_wraps head_forward
expect fails chain answer_backward
expect fails chain return_backward
expect fails relay notice_wait
expect fails relay home_wait
expect fails chain version_check
expect fails chain miss_handler miss_forward
expect fails chain miss_handler version_check

expect fails chain loan_notice
expect fails chain recalls
expect fails false_sharing keep_aside
expect fails false_sharing give_back
expect fails come_back track_returned
