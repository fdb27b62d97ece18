#!/usr/bin/env bash
# Prints the registry entry of one release, with its addresses and each archive's checksum.
# Usage: fill.sh REPOSITORY_URL TAG FOLDER_OF_ARCHIVES
set -euo pipefail
repository=${1:?which repository?} tag=${2:?which tag?} archives=${3:?which folder of archives?}

sums=$(cd "$archives" && sha256sum talaria-*)
jq --arg repository "$repository" --arg tag "$tag" --arg sums "$sums" '
  ($sums | split("\n") | map(split("  ") | {(.[1]): .[0]}) | add) as $sha256
  | .distribution.binary[] |= (
      (.archive | split("/") | last) as $name
      | .sha256 = ($sha256[$name] // error("\($name) is missing")))
  | (.. | strings) |= (
      split("{{RELEASE_URL}}") | join("\($repository)/releases/download/\($tag)")
      | split("{{REPOSITORY_URL}}") | join($repository))
' "$(dirname "$0")/talaria/agent.json"
