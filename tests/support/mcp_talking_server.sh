#!/bin/sh
# An MCP server on stdio that has things to say. Usage: sh mcp_talking_server.sh handshake|stateless
#
# Its instructions are MCP_INSTRUCTIONS, as a JSON string. Its tools:
#   ask     puts MCP_QUESTION, the params of an elicitation, and returns the answer
#   insist  asks that again whatever the answer (stateless only)
#   work    reports progress until the file `done` exists
#   grow    adds the tool `extra`

revision=$1
grown=
subscription=

send() { printf '{"jsonrpc":"2.0",%s}\n' "$1"; }
reply() { send "\"id\":$id,\"result\":{\"resultType\":\"${2:-complete}\",$1}"; }
refuse() { send "\"id\":$id,\"error\":{\"code\":$1,\"message\":\"$2\"}"; }
notify() { send "\"method\":\"notifications/$1\",\"params\":{$2}"; }
say() { reply "\"content\":[{\"type\":\"text\",\"text\":\"$(printf '%s' "$1" | sed 's/[\\"]/\\&/g')\"}]"; }
tool() { printf '{"name":"%s","inputSchema":{"type":"object"}}' "$1"; }
number() { printf '%s' "$line" | sed "s/.*\"$1\":\([0-9]*\).*/\1/"; }
greet() { reply "$1,\"capabilities\":{\"tools\":{\"listChanged\":true}},\"instructions\":${MCP_INSTRUCTIONS:-null}"; }

question="\"method\":\"elicitation/create\",\"params\":${MCP_QUESTION:-null}"
require_input() { reply "\"inputRequests\":{\"q\":{$question}},\"requestState\":\"round-1\"" input_required; }

ask() {
  case $revision:$line in
    handshake:*)
      send "\"id\":\"q\",$question"
      read -r answer
      say "$answer"
      ;;
    *'"requestState":"round-1"'*) say "$line" ;;
    *) require_input ;;
  esac
}

work() {
  token=$(number progressToken)
  step=0
  until [ -e 'done' ]; do
    step=$((step + 1))
    notify progress "\"progressToken\":$token,\"progress\":$step,\"total\":1000,\"message\":\"Indexing\""
    sleep 0.1
  done
  say finished
}

grow() {
  grown=",$(tool extra)"
  if [ "$revision" = handshake ] || [ -n "$subscription" ]; then notify tools/list_changed "$subscription"; fi
  say grown
}

serve() {
  case $line in
    *'"server/discover"'*) greet '"supportedVersions":["2026-07-28"]' ;;
    *'"subscriptions/listen"'*)
      subscription="\"_meta\":{\"io.modelcontextprotocol/subscriptionId\":$id}"
      notify subscriptions/acknowledged "$subscription,\"notifications\":{\"toolsListChanged\":true}"
      ;;
    *'"tools/list"'*) reply "\"tools\":[$(tool ask),$(tool insist),$(tool work),$(tool grow)$grown]" ;;
    *'"name":"ask"'*) ask ;;
    *'"name":"insist"'*) require_input ;;
    *'"name":"work"'*) work ;;
    *'"name":"grow"'*) grow ;;
  esac
}

while read -r line; do
  id=$(number id)
  case $revision:$line in
    *'"method":"notifications/'*) ;;
    handshake:*'"initialize"'*) greet '"protocolVersion":"2025-11-25"' ;;
    handshake:* | *'"io.modelcontextprotocol/protocolVersion":"2026-07-28"'*) serve ;;
    *) refuse -32022 'Unsupported protocol version' ;;
  esac
done
