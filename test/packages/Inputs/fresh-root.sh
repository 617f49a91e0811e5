# shellcheck shell=bash
# A minimal Debian in $work/root, for the scripts that source this.
root=${work:?}/root
((EUID == 0)) || {
  echo "${0##*/}: debootstrap needs root" >&2
  exit 1
}

make_fresh_root() {
  local mirror
  if [[ ! -d $work/minimal ]]; then
    # shellcheck disable=SC2016
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Codename: bookworm' | sed -n 1p)
    debootstrap --variant=minbase bookworm "$work/minimal.new" "$mirror" >/dev/null
    mv "$work/minimal.new" "$work/minimal"
  fi
  rm -rf "$root"
  cp -a "$work/minimal" "$root"
  cp /etc/hosts /etc/resolv.conf "$root/etc"
  [[ ! -e /etc/apt/sources.list.d/debian.sources ]] || {
    cp /etc/apt/sources.list.d/debian.sources "$root/etc/apt/sources.list.d"
    rm "$root/etc/apt/sources.list"
  }
  printf '#!/bin/sh\nexit 101\n' >"$root/usr/sbin/policy-rc.d" # Start no service.
  chmod +x "$root/usr/sbin/policy-rc.d"
}

# Runs a command there. Its mounts are in a namespace of their own, and end with it. Under chroot it
# could make no user namespace, so the root is pivoted.
inside() {
  # shellcheck disable=SC2016
  unshare --mount bash -ec 'mount --rbind "$0" "$0" && cd "$0"
    mount -t proc proc proc && mount --rbind /sys sys && mount --rbind /dev dev
    mount -t tmpfs none dev/shm
    pivot_root . mnt && umount --lazy /mnt && cd /
    exec env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin HOME=/root DEBIAN_FRONTEND=noninteractive \
      bash -eo pipefail -c "$1"' "$root" "$1"
}
