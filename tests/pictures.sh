#!/usr/bin/env bash
# Makes the docs' pictures of the console and of web chat again. Pictures of every state are left in target/pictures.
set -euo pipefail
cd "$(dirname "$0")/.."
mkdir -p target/pictures
SCREENSHOTS=$PWD/target/pictures tests/run.sh console::looks the_demo_serves
for name in question edit take-over lead; do
  cp "target/pictures/$name.png" "docs/pictures/$name.png"
done
cp target/pictures/demo.png docs/pictures/web-chat.png
