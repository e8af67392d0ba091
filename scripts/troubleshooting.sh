#!/bin/sh
# Rewrites the last section of docs/troubleshooting.md from the catalogue in build/bin/railmpi.
set -eu
cd "$(dirname "$0")/.."
catalogue=$(build/bin/railmpi doctor --catalogue)
sed -i '/^## Findings$/,$d' docs/troubleshooting.md
printf '%s\n' "$catalogue" >>docs/troubleshooting.md
