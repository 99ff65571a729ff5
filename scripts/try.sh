#!/bin/sh
# Shows a day's work on a scratch repository, under a scratch home.
set -eu
source=$(cd "$(dirname "$0")/.." && pwd)
if [ "${1-}" != --inside ]; then
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  trap 'exit 130' INT TERM
  # Any other variable could lead to your own pools, agents or settings.
  env -i HOME="$scratch" PATH="$scratch/bin:$PATH" TERM="${TERM-dumb}" LANG="${LANG-C}" sh "$source/scripts/try.sh" --inside
  exit
fi

cd
export GIT_PAGER=cat TREEWARD_NOTIFY=false
git config --global user.name demo
git config --global user.email demo@example.invalid
git init --quiet --bare --initial-branch=main origin.git
git init --quiet --initial-branch=main demo
cd demo
cp "$source/README.md" .
echo node_modules/ > .gitignore
git add .
git commit --quiet -m Start
git remote add origin "$HOME/origin.git"
git push --quiet -u origin main

explain() { printf '\n# %s\n' "$1"; }
show() { printf '$ %s\n' "$1"; eval "$1"; }
greet='echo hello > NOTE; mkdir node_modules; echo costly > node_modules/dep'
shout='echo HELLO > NOTE; git add NOTE; git commit -qm Shout'
serve='echo $TREEWARD_PORT > PORT'

if command -v tmux > /dev/null; then
  mkdir ~/bin
  printf '#!/bin/sh\nexec python3 "%s" "$@"\n' "$source/tests/background/stand_in.py" > ~/bin/claude
  chmod +x ~/bin/claude
  treeward setup claude-code 2> /dev/null > /dev/null
  trap 'treeward stop --all 2> /dev/null' EXIT
  trap 'exit 130' INT TERM

  explain 'Start three tasks in the background. A script stands in for the agent: it runs what follows "sh".'
  show "treeward run greet -d -p 'sh $greet'"
  show "treeward run shout -d -p 'sh $shout'"
  show "treeward run serve -d -p 'Which port?'"
  show 'treeward wait greet shout serve'

  explain 'Read what one has said, and answer it.'
  show 'treeward show serve'
  show "treeward send serve 'sh $serve'"
  show 'treeward wait serve'
else
  explain 'Start three tasks. A line of shell stands in for each agent. With tmux, they would run in the background.'
  show "treeward run greet -- sh -c '$greet'"
  show "treeward run shout -- sh -c '$shout'"
  show "treeward run serve -- sh -c '$serve'"
fi

explain 'See what each has changed. Two of them will conflict, though one has committed nothing.'
show 'treeward list'
show 'treeward diff greet'

explain 'main moves on. Bring every task up to date, uncommitted work and all.'
show 'echo news > NEWS; git add NEWS; git commit -qm News; git push -q'
show 'treeward sync --all'

explain 'Land one. Its rival is then refused, and left as it was.'
show 'treeward land greet -m "Say hello" --push'
show 'treeward land shout || true'

explain 'Send another out for review. This remote is no forge, so it is only pushed.'
show 'treeward pr serve -m "Note the port"'

explain 'The next task gets the freed worktree, with its packages.'
show 'treeward run next -- cat node_modules/dep'

if [ -t 0 ] && [ -t 1 ] && [ "$TERM" != dumb ]; then
  printf '\n# Press Enter to open the dashboard on these tasks. There, ? lists the keys and q quits. '
  read -r _
  treeward list --watch
fi
