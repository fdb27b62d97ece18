#!/usr/bin/env bash
# Installs the agents in agents.json that the benchmarks compare with, on Linux x86-64.
# Usage: benches/install_peers.sh [FOLDER]    (default: target/peers, where the benchmarks look)
set -euo pipefail
peers=${1:-$(dirname "$0")/../target/peers}

python3 -m venv "$peers/hermes"
"$peers/hermes/bin/pip" install --quiet 'hermes-agent[acp,mcp]==0.19.0'

npm install --prefix "$peers/npm" --ignore-scripts --no-audit --no-fund \
  @aaif/goose-binary-linux-x64@1.52.0 \
  @qwen-code/qwen-code@0.15.10 \
  @reasonix/cli-linux-x64@1.38.11 \
  @xai-official/grok-linux-x64@1.0.41 \
  @zed-industries/codex-acp@0.16.0 \
  opencode-linux-x64@1.19.5

# Grok Build's program is packed with Brotli.
node -e '
  const [fs, zlib, program] = [require("fs"), require("zlib"), process.argv[1]];
  fs.writeFileSync(program, zlib.brotliDecompressSync(fs.readFileSync(program + ".br")), { mode: 0o755 });
' "$peers/npm/node_modules/@xai-official/grok-linux-x64/bin/grok"
