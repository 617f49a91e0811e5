#!/usr/bin/env bash
# fresh-system.sh BUILD WORK installs the packages in a minimal Debian, which sees neither the
# checkout nor the build folder, and does the main job there as an ordinary user.
set -euo pipefail
build=$(realpath "$1") work=$(realpath -m "$2") here=$(dirname "$(realpath "$0")")
# shellcheck source=test/packages/Inputs/fresh-root.sh
source "$here/fresh-root.sh"
install='apt-get -qq -o Dpkg::Use-Pty=0 install --no-install-recommends'
as_user='setpriv --reuid=65534 --regid=65534 --clear-groups'

make_fresh_root
rm -rf "$work/packages"
cpack --config "$build/CPackConfig.cmake" -B "$work/packages" >/dev/null
mkdir "$root/given"
cp "$work"/packages/*.{deb,tar.gz} "$here/main-job.sh" "$root/given"
echo 'int main(void) { return 0; }' | "$build/bin/weft-cc" -x c - -o "$root/given/traced"
chmod -R a+rX "$root/given"

echo "The runtime alone"
inside '! /given/traced 2>/dev/null || exit 1; dpkg -i /given/libweft1_*.deb >/dev/null; /given/traced'

echo "The packages"
inside "apt-get -qq update; cd /given
  $install ./weft_*.deb ./weft-{tools,compiler,clang-19}_*.deb ./libweft-dev_*.deb cmake make >/dev/null
  test -e /usr/share/man/man1/tracectl-record.1
  $as_user ./main-job.sh /usr/share/doc/weft/examples/server/server.cpp"

echo "The tarball"
inside "dpkg --purge weft weft-tools weft-compiler weft-clang-19 libweft-dev libweft1 >/dev/null
  cd /opt; tar xf /given/weft-*.tar.gz; mv weft-* 'moved here'
  PATH='/opt/moved here/bin':\$PATH $as_user /given/main-job.sh \
    '/opt/moved here/share/doc/weft/examples/server/server.cpp'"
