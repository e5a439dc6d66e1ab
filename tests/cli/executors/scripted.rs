//! An ACP agent that does, for each prompt, what a test's shell lines say.

use subcontract_testkit::Cli;

use crate::bare;

/// A turn sees the request in `$line`, and ends with `done_with`. `$loaded` is set if its session was loaded.
const AGENT: &str = r#"
respond() { printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$1"; }
update() { printf '{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s1","update":{%s}}}\n' "$1"; }
say() { update '"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"'"$1"'"}'; }
cost() { update '"sessionUpdate":"usage_update","used":1,"size":9,"cost":{"amount":'"$1"',"currency":"USD"}'; }
done_with() { say "$1"; respond '"result":{"stopReason":"end_turn"'"$2"'}'; }
call() {
    update '"sessionUpdate":"tool_call","toolCallId":"c1","title":"'"$1"'","kind":"execute","status":"in_progress"'
    update '"sessionUpdate":"tool_call_update","toolCallId":"c1","status":"completed","rawOutput":"'"$(eval "$1" 2>&1)"'"'
}
may() {
    local options='[{"optionId":"always","name":"a","kind":"allow_always"},{"optionId":"once","name":"o","kind":"allow_once"},{"optionId":"no","name":"n","kind":"reject_once"}]'
    local call='{"toolCallId":"'"$1$2"'","title":"'"$1 $2"'","kind":"'"$1"'","locations":[{"path":"'"$PWD/$2"'"}]}'
    printf '{"jsonrpc":"2.0","id":"p","method":"session/request_permission","params":{"sessionId":"s1","toolCall":%s,"options":%s}}\n' "$call" "$options"
    read -r answer && [[ $answer == *'"once"'* ]]
}
until_cancelled() { while read -r next && [[ $next != *session/cancel* ]]; do :; done; respond '"result":{"stopReason":"cancelled"}'; }
models='[{"id":"m","name":"Model","category":"model","type":"select","currentValue":"a","options":[{"value":"a","name":"A"},{"value":"b","name":"B"}]}]'
while read -r line; do
    [[ $line =~ \"id\":(\"[^\"]*\"|[0-9]+) ]] && id=${BASH_REMATCH[1]}
    case $line in
    *'"initialize"'*) respond '"result":{"protocolVersion":'"${version:-1}"',"agentCapabilities":{"loadSession":'"${can_load:-true}"'}}' ;;
    *'"session/new"'*) respond "${new_session:-\"result\":{\"sessionId\":\"s1\",\"configOptions\":$models\}}" ;;
    *'"session/load"'*) loaded=1; say "Old words. "; respond '"result":{}' ;;
    *'"session/set_config_option"'*) chosen=$line; respond '"result":{"configOptions":[]}' ;;
    *'"session/prompt"'*) turn ;;
    esac
done
"#;

/// The executor is named `scripted`. `first` runs as the program starts.
pub fn with_agent(cli: Cli, first: &str, turn: &str) -> Cli {
    cli.scratch.write("agent.sh", format!("#!/usr/bin/env bash\n{first}\nturn() {{\n{turn}\n}}\n{AGENT}"));
    cli.scratch.program("chmod", ["+x", "agent.sh"]).run().success();
    let command = format!("[executors.scripted]\ncommand = [{:?}]", cli.scratch.join("agent.sh"));
    cli.config(&command)
}

/// All work goes to that executor, and there is no model.
pub fn agent(turn: &str) -> Cli {
    starting_with("", turn)
}

pub fn starting_with(first: &str, turn: &str) -> Cli {
    with_agent(bare(), first, turn).config("executor = 'scripted'")
}
