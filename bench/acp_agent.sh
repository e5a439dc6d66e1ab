#!/usr/bin/env bash
# An ACP agent that reports $1 tool calls in each turn, and does nothing.
respond() { printf '{"jsonrpc":"2.0","id":%s,"result":{%s}}\n' "$id" "$1"; }
update() { printf '{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":{%s}}}\n' "$1"; }
while read -r line; do
    [[ $line =~ \"id\":(\"[^\"]*\"|[0-9]+) ]] && id=${BASH_REMATCH[1]}
    case $line in
    *'"initialize"'*) respond '"protocolVersion":1' ;;
    *'"session/new"'*) respond '"sessionId":"s"' ;;
    *'"session/prompt"'*)
        for ((call = 0; call < $1; call++)); do
            update '"sessionUpdate":"tool_call","toolCallId":"'$call'","title":"true","kind":"execute"'
            update '"sessionUpdate":"tool_call_update","toolCallId":"'$call'","status":"completed"'
        done
        update '"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"All done."}'
        respond '"stopReason":"end_turn"'
        ;;
    esac
done
