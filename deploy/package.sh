#!/usr/bin/env bash
# Builds a release, and packs it into target/dist as an archive and as a .deb with the systemd unit.
# With the path of a program that is built already, it packs that one.
set -euo pipefail
program=${1:+$(realpath "$1")}
cd "$(dirname "$0")/.."
# shellcheck source=deploy/packages.sh
. deploy/packages.sh

require_rust
install_packages build-essential ca-certificates dpkg-dev jq
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
umask 022

host=$(rustc --print host-tuple)
cargo metadata --locked --format-version 1 --filter-platform "$host" >"$work/crates.json"
target=$(jq -r .target_directory "$work/crates.json")
version=$(jq -r '.packages[] | select(.name == "handraise").version' "$work/crates.json")
dist=${DIST:-$target/dist}
if [ -z "$program" ]; then
  cargo build --locked --release --bin handraise
  program=$target/release/handraise
fi

# The program contains other people's crates, whose licences ask to go with it.
third_party_licences() {
  local name licence manifest
  jq -r '.packages[] | select(.source) | [.name + " " + .version, .license // "see below", .manifest_path] | @tsv' \
    "$work/crates.json" | while IFS=$'\t' read -r name licence manifest; do
    printf '\n===== %s: %s\n\n' "$name" "$licence"
    find "${manifest%/*}" -maxdepth 1 -type f -iregex '.*/\(licen[cs]e\|copying\|notice\)[^/]*' -exec cat {} +
  done
}

# Fills a folder with what both the archive and the .deb have beside the program.
add_manual() {
  mkdir -p "$1"
  cp -r README.md LICENSE-* "$work/LICENSE-THIRD-PARTY.gz" docs examples "$1"
  tar -c --exclude=secrets deploy | tar -x -C "$1"
}

pack_archive() {
  local name=handraise-$version-$host
  add_manual "$work/$name"
  install -s "$program" "$work/$name/handraise"
  tar -czf "$dist/$name.tar.gz" --owner=0 --group=0 --sort=name -C "$work" "$name"
}

pack_deb() {
  local root=$work/deb libraries
  add_manual "$root/usr/share/doc/handraise"
  install -Ds "$program" "$root/usr/bin/handraise"
  install -Dm 644 deploy/handraise.service "$root/lib/systemd/system/handraise.service"
  install -d "$root/etc/handraise"
  "$program" completions bash | install -Dm 644 /dev/stdin "$root/usr/share/bash-completion/completions/handraise"
  install -Dt "$root/DEBIAN" deploy/deb/{postinst,prerm,postrm}
  # It insists on a control file, and reads nothing from it.
  install -D /dev/null "$work/debian/control"
  libraries=$(cd "$work" && dpkg-shlibdeps -O deb/usr/bin/handraise)
  sed -e "s/@VERSION@/${version/-/\~}/" -e "s/@ARCHITECTURE@/$(dpkg --print-architecture)/" \
    -e "s/@LIBRARIES@/${libraries#*Depends=}/" -e "s/@SIZE@/$(du -sk "$root" | cut -f 1)/" \
    deploy/deb/control >"$root/DEBIAN/control"
  dpkg-deb --root-owner-group -Zgzip --build "$root" "$dist" >/dev/null
}

mkdir -p "$dist"
third_party_licences | gzip -9n >"$work/LICENSE-THIRD-PARTY.gz"
pack_archive
pack_deb
cd "$dist"
sha256sum handraise[-_]* >SHA256SUMS
ls -1 "$PWD"/*
