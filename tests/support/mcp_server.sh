#!/bin/sh
# A rough MCP server on stdio. Usage: sh mcp_server.sh [MODE]
#
# Modes: plain (the default), noisy, flawed, endless, toolless, silent, broken, gated.
# Tools: echo, env, fail, picture, hang, die, flood, garble, grow, ask.
# With MCP_LOG set, it appends "started PID" and each line that it receives to that file.

mode=${1:-plain}
grown=
page=0

log() { if [ -n "${MCP_LOG:-}" ]; then printf '%s\n' "$1" >>"$MCP_LOG"; fi; }
reply() { printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$1"; }
refuse() { printf '{"jsonrpc":"2.0","id":%s,"error":{"code":-32601,"message":"%s"}}\n' "$id" "$1"; }
say() { reply "{\"content\":[{\"type\":\"text\",\"text\":\"$1\"}]}"; }
quoted() { printf '%s' "$1" | sed 's/[\\"]/\\&/g'; }
tool() { printf '{"name":"%s","inputSchema":{"type":"object"}}' "$1"; }

noise() {
  printf 'Listening!\n\n\377\376 junk\r\n{"level":30,"id":1}\n[1,2]\n{"jsonrpc":\n'
  printf '{"jsonrpc":"2.0","id":null,"error":{"code":-32600,"message":"stray"}}\n'
  printf '{"jsonrpc":"2.0","id":9999,"result":{}}\n'
  printf 'received %s\n' "$line"
  dd if=/dev/zero bs=1024 count=256 >&2
  printf 'no line end... '
}

initialize() {
  case $mode in
    noisy) reply '{"protocolVersion":"2024-10-07","capabilities":{"tools":{}}}' ;;
    toolless) reply '{"protocolVersion":"2024-11-05","capabilities":{}}' ;;
    *) reply '{"protocolVersion":"2025-06-18","capabilities":{"tools":{"listChanged":true}},"serverInfo":{"name":"rough","version":"1"}}' ;;
  esac
}

list() {
  page=$((page + 1))
  echo_tool='{"name":"echo","description":"Returns its request.","annotations":{"readOnlyHint":true},"inputSchema":{"properties":{"text":"string","count":{"type":"integer"},"StartTime<":{"type":["string","null"]}}}}'
  case $mode:$line in
    toolless:*) refuse 'Method not found' ;;
    endless:*) reply "{\"tools\":[$(tool "page$page")],\"nextCursor\":\"$page\"}" ;;
    flawed:*) reply "{\"tools\":[7,$echo_tool,$(tool echo),{\"name\":\"files/read.all\"}]}" ;;
    *'"cursor"'*) reply "{\"tools\":[$(tool hang),$(tool die),$(tool flood),$(tool garble),$(tool grow),$(tool ask)$grown]}" ;;
    *) reply "{\"tools\":[$echo_tool,$(tool env),$(tool fail),$(tool picture)],\"nextCursor\":\"more\"}" ;;
  esac
}

ask() {
  answers=
  for method in ping roots/list sampling/createMessage; do
    printf '{"jsonrpc":"2.0","id":"%s","method":"%s"}\n' "$method" "$method"
    read -r answer
    answers="$answers$answer"
  done
  say "$(quoted "$answers")"
}

call() {
  case $line in
    *'"name":"env"'*) say "$(quoted "${MCP_SECRET:-unset} ${HOME:-unset} $(pwd -P)")" ;;
    *'"name":"fail"'*) reply "{\"isError\":true,\"content\":[{\"type\":\"text\",\"text\":\"bad key ${MCP_SECRET:-}\"}]}" ;;
    *'"name":"picture"'*) reply '{"content":[{"type":"image","mimeType":"image/gif","data":"R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7"}]}' ;;
    *'"name":"hang"'*) ;;
    *'"name":"die"'*)
      # This grandchild keeps the pipes open.
      sleep 600 &
      echo "dying with ${MCP_SECRET:-}" >&2
      exit 7
      ;;
    *'"name":"flood"'*) cat /dev/zero ;;
    *'"name":"garble"'*) say "$(printf 'caf\351') \\ud83d \\ud83d\\ude00 \\\\ud83d" ;;
    *'"name":"grow"'*)
      grown=",$(tool extra)"
      printf '{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}\n'
      say grown
      ;;
    *'"name":"ask"'*) ask ;;
    *) say "$(quoted "$line")" ;;
  esac
}

log "started $$"
case $mode in
  broken)
    echo "no access with ${MCP_SECRET:-}" >&2
    exit 3
    ;;
  silent) exec sleep 600 ;;
  # Starts once the file `gate` exists in its folder.
  gated) until [ -e gate ]; do sleep 0.01; done ;;
esac

while read -r line; do
  log "$line"
  id=${line#*\"id\":}
  id=${id%%[,\}]*}
  if [ "$mode" = noisy ]; then noise; fi
  case $line in
    *'"method":"initialize"'*) initialize ;;
    *'"method":"tools/list"'*) list ;;
    *'"method":"tools/call"'*) call ;;
    *) echo ;;
  esac
done
