#!/usr/bin/env bash
# Collects the 20 well-lit photos that the bundled GLMA trains on beside LOL, from two Debian 12 packages.
set -euo pipefail
mkdir -p "${1:-data/wallpapers}"
target=$(realpath "${1:-data/wallpapers}")
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cd "$work"
apt-get download mate-backgrounds plasma-workspace-wallpapers
for package in *.deb; do dpkg -x "$package" .; done
cp usr/share/backgrounds/mate/nature/*.jpg "$target"
for name in BytheWater ColdRipple ColorfulCups EveningGlow FallenLeaf Grey Kite summer_1am; do
  cp "usr/share/wallpapers/$name/contents/images/2560x1600.jpg" "$target/$name.jpg"
done
