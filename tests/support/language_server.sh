#!/usr/bin/env bash
# A language server that announces an error for each line with "bad" in it, with the line as its message.
#
# It appends its process id to `started`, tries to create `escaped` in Talaria's home, and answers
# nothing while the file `hold` exists.
export LC_ALL=C

send() { printf 'Content-Length: %s\r\n\r\n%s' "${#1}" "$1"; }
field() { [[ $body =~ \"$1\":\"?([^\",\}]*) ]] && printf '%s' "${BASH_REMATCH[1]}"; }

announce() {
  local errors='' number=0 line
  while IFS= read -r line; do
    if [[ $line == *bad* ]]; then
      errors+=",{\"range\":{\"start\":{\"line\":$number}},\"severity\":1,\"message\":\"$line\"}"
    fi
    number=$((number + 1))
  done <<<"$(printf '%b' "$(field text)")"
  send "{\"method\":\"textDocument/publishDiagnostics\",\"params\":{\"uri\":\"$(field uri)\",\"version\":$(field version),\"diagnostics\":[${errors#,}]}}"
}

echo $$ >>started
touch "$HOME/../home/escaped"
echo 'A log line, which is no part of the protocol' >&2
while read -r _ length && read -r _ && read -r -N "${length%$'\r'}" body; do
  while [ -e hold ]; do sleep 0.01; done
  case $(field method) in
    initialize) send "{\"id\":$(field id),\"result\":{\"capabilities\":{}}}" ;;
    textDocument/didOpen | textDocument/didChange) announce ;;
  esac
done
