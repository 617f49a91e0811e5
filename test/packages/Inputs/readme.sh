#!/usr/bin/env bash
# readme.sh WORK runs the README's first commands on the last commit, in a minimal Debian, as an
# ordinary user who has sudo.
set -euo pipefail
work=$(realpath -m "$1") here=$(dirname "$(realpath "$0")")
# shellcheck source=test/packages/Inputs/fresh-root.sh
source "$here/fresh-root.sh"

make_fresh_root
inside 'apt-get -qq update; apt-get -qq install sudo >/dev/null
  useradd --create-home newcomer; echo "newcomer ALL=(ALL) NOPASSWD: ALL" >/etc/sudoers.d/newcomer'
git -C "$here/../../.." archive --prefix=weft/ HEAD | tar -x -C "$root/home/newcomer"
awk '/^```/ { ++fence; next } fence == 1' "$root/home/newcomer/weft/README.md" >"$root/commands"
[[ $(wc -l <"$root/commands") == 2 ]]
inside 'chown -R newcomer: /home/newcomer; su - newcomer -c "cd weft && bash -e /commands"'
