#!/bin/sh
# Shows the main job on a scratch clone of this repository, under a scratch home.
set -eu
source=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
git clone --quiet --no-local "$source" "$scratch/demo" 2>/dev/null
cd "$scratch/demo"
git checkout --quiet -B demo
unset XDG_CONFIG_HOME TREEWARD_ROOT TREEHOUSE_ROOT
export HOME="$scratch" TREEWARD_BASE_BRANCH=demo

explain() { printf '\n# %s\n' "$1"; }
show() { printf '$ %s\n' "$1"; eval "$1"; }

explain 'Lease a worktree, build a cache in it, and give it back.'
show 'p=$(treeward get --lease --lease-holder-pid $$)'
show 'mkdir "$p/dist" && echo costly > "$p/dist/cache"'
show 'treeward return "$p"'

explain 'An agent takes it, finds the cache, writes a note and crashes.'
agent='p=$(treeward get --lease --lease-holder-pid $$); cat "$p/dist/cache"; echo idea > "$p/note"; kill -9 $$'
show "sh -c '$agent' || true"

explain 'The next command frees the slot, and the note is saved.'
show 'treeward status'
show 'treeward rescue list'

explain 'run does all of that around one command, and ends what the command leaves behind.'
show "treeward run -- sh -c 'sleep 300 &'"
