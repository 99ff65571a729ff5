#!/bin/sh
# Shows the main job on a scratch clone of this repository, under a scratch home.
set -eu
source=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
git clone --quiet --no-local "$source" "$scratch/demo" 2>/dev/null
cd "$scratch/demo"
git checkout --quiet -B demo
unset XDG_CONFIG_HOME TREEWARD_DIR TREEHOUSE_DIR TREEWARD_ROOT TREEHOUSE_ROOT
export HOME="$scratch" TREEWARD_BASE_BRANCH=demo GIT_PAGER=cat
git remote remove origin
git config user.name demo
git config user.email demo@example.invalid

explain() { printf '\n# %s\n' "$1"; }
show() { printf '$ %s\n' "$1"; eval "$1"; }

explain 'Start three tasks. A line of shell stands in for each agent.'
show "treeward run greet -- sh -c 'echo hello > NOTE; mkdir node_modules; echo costly > node_modules/dep'"
show "treeward run shout -- sh -c 'echo HELLO > NOTE; git add NOTE; git commit -qm Shout'"
show "treeward run serve -- sh -c 'echo \$TREEWARD_PORT > PORT; sleep 300 &'"

explain 'See what each has changed. Two of them will conflict, though one has committed nothing.'
show 'treeward list'
show 'treeward diff greet'

explain 'Land one. Its rival is then refused, and left as it was.'
show 'treeward land greet -m "Say hello"'
show 'treeward land shout || true'

explain 'The next task gets the freed worktree, with its packages.'
show 'treeward run next -- cat node_modules/dep'

explain 'Put one task aside, and give another up. Its work is saved all the same.'
show 'treeward park shout'
show 'treeward return --force serve'
show 'treeward list'
