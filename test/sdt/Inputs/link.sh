#!/usr/bin/env bash
# link.sh OUTPUT LINKER FLAG... links in every way that LINKER can, and checks each result.
set -euxo pipefail
inputs=$(dirname "$0")
out=$1
linker=$2
link=(weft-c++ -O2 "-fuse-ld=$linker" "-Wl,--gc-sections,--fatal-warnings" "${@:3}")

compile() {
  for name in main work; do
    weft-c++ -O2 -fverify-intermediate-code -ffunction-sections -fdata-sections "$@" \
      -c "$inputs/$name.cpp" -o "$out.$name.o"
  done
}

# check FILE_WITH_THE_PROBES [merged]
check() {
  "$out"
  python3 "$inputs/check_notes.py" "$1" | sort -u >"$out.notes"
  [[ $(grep -cxE 'app:(Left|Right|Work)__(entry|return)|own:(work|twice)' "$out.notes") == 8 ]]
  # gold and mold cannot drop a function's notes, nor can any linker after bfd has merged them.
  [[ $linker =~ ^(gold|mold)$ || ${2:-} == merged || $(grep -ci dead "$out.notes") == 0 ]]
  tracectl record -o "$out.trace" -- "$out"
  tracectl print "$out.trace" | FileCheck "$inputs/events.txt"
}

objects=("$out.main.o" "$out.work.o")
compile -fPIC
"${link[@]}" -pie "${objects[@]}" -o "$out"
check "$out"
strip "$out"
check "$out"
"${link[@]}" -no-pie -s "${objects[@]}" -o "$out"
check "$out"
"${link[@]}" -static "${objects[@]}" -o "$out"
check "$out"
"${link[@]}" -Wl,--sort-section=name "${objects[@]}" -o "$out"
check "$out"
weft-c++ "-fuse-ld=$linker" -r "${objects[@]}" -o "$out.both.o"
"${link[@]}" "$out.both.o" -o "$out"
check "$out" merged
"${link[@]}" -shared "$out.work.o" -o "$out.so"
"${link[@]}" "$out.main.o" "$out.so" -o "$out"
check "$out.so"
for lto in -flto -flto=thin; do
  compile "$lto"
  "${link[@]}" "$lto" "${objects[@]}" -o "$out"
  check "$out"
done
