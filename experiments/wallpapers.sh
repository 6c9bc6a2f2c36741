#!/usr/bin/env bash
# Collects well-lit photos from Debian 12 packages: 20 that the bundled weights train on beside LOL, in DIR/wallpapers,
# and 10 that they never see, in DIR/held_out. DIR is data/ unless you name another.
set -euo pipefail
mkdir -p "${1:-data}"/{wallpapers,held_out}
target=$(realpath "${1:-data}")
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cd "$work"
apt-get download mate-backgrounds plasma-workspace-wallpapers lomiri-wallpapers-16.04
for package in *.deb; do dpkg -x "$package" .; done
cp usr/share/backgrounds/mate/nature/*.jpg "$target/wallpapers"
for name in BytheWater ColdRipple ColorfulCups EveningGlow FallenLeaf Grey Kite summer_1am; do
  cp "usr/share/wallpapers/$name/contents/images/2560x1600.jpg" "$target/wallpapers/$name.jpg"
done
for name in aitzgorri Bridge Dragonfly free friends life picosdeeuropa Picture_0B Picture_1A Wine; do
  cp usr/share/backgrounds/"$name"_by_*.jpg "$target/held_out"
done
