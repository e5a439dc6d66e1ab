use serde_json::{Value, json};
use subcontract_core::{Api, Effort, Image, ToolResult};
use subcontract_model::History;

use crate::support::{Answer, KEY, Server, call, client, reply, started};

const MARK: &str = r#","cache_control":{"type":"ephemeral"}"#;

/// A cut-off call and a whole one, a steer, an empty reply and a nudge.
async fn awkward_conversation(api: Api) -> Value {
    let server = Server::start().await;
    let mut history = server.history(api, "test/model");
    let calls = [call("a", None), call("b", Some(r#"{"path":"x"}"#))];
    history.push_reply(&reply("\n", &calls), true);
    history.push_results(&[(&calls[0], &ToolResult::failed("Cut off.")), (&calls[1], &ToolResult::ok(""))]);
    history.push_user("Hurry.");
    history.push_reply(&reply("", &[]), true);
    history.push_user(" ");
    server.request(&history).await.json()
}

#[tokio::test]
async fn messages_requests_have_no_empty_block_and_three_cache_marks() {
    let mark = json!({"type": "ephemeral"});
    let expected = json!({
        "model": "model", "stream": true, "max_tokens": 16_000,
        "system": [{"type": "text", "text": "Be brief.", "cache_control": mark}],
        "tools": [{"name": "read", "description": "Reads a file.", "input_schema": {"type": "object"}}],
        "messages": [
            {"role": "user", "content": [{"type": "text", "text": "Begin."}]},
            {"role": "assistant", "content": [
                {"type": "tool_use", "id": "a", "name": "read", "input": {}},
                {"type": "tool_use", "id": "b", "name": "read", "input": {"path": "x"}},
            ]},
            {"role": "user", "content": [
                {"type": "tool_result", "tool_use_id": "a", "content": "Cut off.", "is_error": true},
                {"type": "tool_result", "tool_use_id": "b", "content": "(no output)"},
            ]},
            {"role": "user", "content": [{"type": "text", "text": "Hurry.", "cache_control": mark}]},
            {"role": "assistant", "content": [{"type": "text", "text": "(no reply)"}]},
            {"role": "user", "content": [{"type": "text", "text": "(empty message)", "cache_control": mark}]},
        ],
    });
    assert_eq!(awkward_conversation(Api::Anthropic).await, expected);
}

#[tokio::test]
async fn responses_requests_store_nothing_and_answer_every_call() {
    let user =
        |text| json!({"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]});
    let expected = json!({
        "model": "model", "stream": true, "store": false, "max_output_tokens": 16_000, "prompt_cache_key": "tree",
        "include": ["reasoning.encrypted_content"], "instructions": "Be brief.",
        "tools": [{
            "type": "function", "name": "read", "description": "Reads a file.",
            "parameters": {"type": "object"}, "strict": false,
        }],
        "input": [
            user("Begin."),
            {"type": "function_call", "call_id": "a", "name": "read", "arguments": "{}"},
            {"type": "function_call", "call_id": "b", "name": "read", "arguments": r#"{"path":"x"}"#},
            {"type": "function_call_output", "call_id": "a", "output": "Cut off."},
            {"type": "function_call_output", "call_id": "b", "output": "(no output)"},
            user("Hurry."),
            {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "(no reply)"}]},
            user("(empty message)"),
        ],
    });
    assert_eq!(awkward_conversation(Api::Responses).await, expected);
}

#[tokio::test]
async fn chat_requests_ask_for_usage_and_answer_every_call() {
    let called =
        |id, text| json!({"id": id, "type": "function", "function": {"name": "read", "arguments": text}});
    let read = json!({"name": "read", "description": "Reads a file.", "parameters": {"type": "object"}});
    let expected = json!({
        "model": "model", "stream": true, "stream_options": {"include_usage": true}, "max_tokens": 16_000,
        "tools": [{"type": "function", "function": read}],
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": "Begin."},
            {"role": "assistant", "content": null, "tool_calls": [called("a", "{}"), called("b", r#"{"path":"x"}"#)]},
            {"role": "tool", "tool_call_id": "a", "content": "Cut off."},
            {"role": "tool", "tool_call_id": "b", "content": "(no output)"},
            {"role": "user", "content": "Hurry."},
            {"role": "assistant", "content": "(no reply)"},
            {"role": "user", "content": "(empty message)"},
        ],
    });
    assert_eq!(awkward_conversation(Api::Chat).await, expected);
}

#[tokio::test]
async fn each_request_extends_the_last_byte_for_byte_on_one_connection() {
    let server = Server::start().await;
    let mut random = fastrand::Rng::with_seed(1);
    for &api in Api::ALL {
        let mut history = server.history(api, "test/model");
        let (mut last, mut last_bound) = (String::new(), 0);
        for step in 0..30 {
            let calls = [call(&format!("call_{step}"), Some("{}"))];
            history.push_reply(&reply("Reading.", &calls), true);
            history.push_results(&[(&calls[0], &ToolResult::ok("é\"}]}".repeat(random.usize(1..3000))))]);
            let request = server.request(&history).await;
            assert!(request.json().is_object());
            assert_eq!(request.body.matches(MARK).count(), if api == Api::Anthropic { 3 } else { 0 });
            let body = request.body.replace(MARK, "");
            assert!(body.starts_with(&last), "{api} at step {step}");
            assert!(history.token_bound() > last_bound.max(body.len() as u64));
            (last, last_bound) = (body[..body.rfind("}],").unwrap()].into(), history.token_bound());
        }
    }
    assert_eq!(server.log.lock().unwrap().connections, 1);
}

#[tokio::test]
async fn no_tools_and_no_system_prompt_leave_their_fields_out() {
    let server = Server::start().await;
    for &api in Api::ALL {
        let mut contract = server.contract(api, "test/model");
        (contract.definitions, contract.system) = (Vec::new(), String::new());
        let body = server.request(&started(&contract)).await.json().to_string();
        assert!(["tools", "system", "instructions"].iter().all(|name| !body.contains(name)), "{body}");
    }
}

#[tokio::test]
async fn images_go_only_to_models_that_take_them_and_count_by_their_tokens() {
    let server = Server::start().await;
    let image = Image { media_type: "image/png".into(), base64: "QUJD".repeat(100_000) };
    let result = ToolResult { images: vec![image], ..ToolResult::ok("A chart.") };
    let calls = [call("a", Some("{}")), call("b", Some("{}"))];
    for (&api, images) in Api::ALL.iter().flat_map(|api| [(api, true), (api, false)]) {
        let mut contract = server.contract(api, "test/model");
        contract.model.images = Some(images);
        let mut history = started(&contract);
        history.push_reply(&reply("", &calls), true);
        let before = history.token_bound();
        history.push_results(&[(&calls[0], &result), (&calls[1], &ToolResult::ok("Last result."))]);
        let body = server.request(&history).await.json().to_string();
        assert_eq!(body.contains("QUJD"), images);
        assert_eq!(body.contains("cannot be shown images"), !images);
        assert_eq!((5000..20_000).contains(&(history.token_bound() - before)), images);
        assert!(api != Api::Chat || !images || body.find("Last result.") < body.find("QUJD"));
    }
}

#[tokio::test]
async fn effort_and_sampling_become_what_each_model_takes() {
    use Api::{Anthropic, Chat, Responses};
    use Effort::{High, Max, Minimal, Off, Xhigh};
    let adaptive = |effort| json!({"thinking": {"type": "adaptive"}, "output_config": {"effort": effort}});
    let cases = [
        (Anthropic, "anthropic/claude-haiku-4-5", None, json!({"temperature": 0.5})),
        (Anthropic, "anthropic/claude-sonnet-5", None, json!({})),
        (Anthropic, "anthropic/claude-sonnet-5", Some(Off), json!({"thinking": {"type": "disabled"}})),
        (Anthropic, "anthropic/claude-opus-5-5", Some(Off), adaptive("low")),
        (Anthropic, "anthropic/claude-opus-4-7", Some(Xhigh), adaptive("xhigh")),
        (Anthropic, "anthropic/claude-sonnet-4-6", Some(Xhigh), adaptive("high")),
        (
            Anthropic,
            "anthropic/claude-sonnet-4-20250514",
            Some(Max),
            json!({"thinking": {"type": "enabled", "budget_tokens": 12_000}}),
        ),
        (Responses, "openai/gpt-5", Some(Off), json!({"reasoning": {"effort": "minimal"}})),
        (Responses, "openai/gpt-5.2", Some(Max), json!({"reasoning": {"effort": "xhigh"}})),
        (Responses, "openai/gpt-6-sol", Some(Minimal), json!({"reasoning": {"effort": "low"}})),
        (Responses, "openai/gpt-4o", Some(High), json!({"temperature": 0.5, "top_p": 0.9})),
        (
            Chat,
            "ollama/qwen3",
            Some(Minimal),
            json!({"reasoning_effort": "low", "temperature": 0.5, "top_p": 0.9}),
        ),
        (Chat, "openai/gpt-5.6", None, json!({"reasoning_effort": "none"})),
        (Chat, "openrouter/openai/o3", Some(Max), json!({"reasoning": {"effort": "high"}})),
        (
            Chat,
            "deepseek/deepseek-v4-pro",
            Some(Off),
            json!({"thinking": {"type": "disabled"}, "temperature": 0.5, "top_p": 0.9}),
        ),
    ];
    let server = Server::start().await;
    for (api, name, effort, expected) in cases {
        let mut contract = server.contract(api, name);
        (contract.model.effort, contract.model.temperature, contract.model.top_p) =
            (effort, Some(0.5), Some(0.9));
        let mut sent = server.request(&started(&contract)).await.json();
        let tuning = ["thinking", "output_config", "reasoning", "reasoning_effort", "temperature", "top_p"];
        sent.as_object_mut().unwrap().retain(|name, _| tuning.contains(&name.as_str()));
        assert_eq!(sent, expected, "{name} at {effort:?}");
    }
    let mut contract = server.contract(Anthropic, "anthropic/claude-haiku-4-5");
    contract.model.temperature = Some(1.5);
    assert_eq!(server.request(&started(&contract)).await.json()["temperature"], 1.0);
}

#[tokio::test]
async fn schemas_become_what_each_provider_takes() {
    let server = Server::start().await;
    let sent = async |api, name, properties: &Value| {
        let mut contract = server.contract(api, name);
        contract.definitions[0].parameters["properties"] = properties.clone();
        let tool = server.request(&started(&contract)).await.json()["tools"][0].take();
        tool.get("function").unwrap_or(&tool)["parameters"]["properties"].clone()
    };
    let bare = json!({"default": {"anyOf": [{"type": ["array", "null"]}], "default": {"type": "array"}}});
    let mut whole = bare.clone();
    whole["default"]["anyOf"][0]["items"] = json!({});
    assert_eq!(sent(Api::Responses, "openai/gpt-5", &bare).await, whole);
    assert_eq!(sent(Api::Chat, "gemini/gemini-3-pro", &bare).await, whole);
    assert_eq!(sent(Api::Chat, "ollama/qwen3", &bare).await, bare);
    assert_eq!(sent(Api::Chat, "gemini/gemini-3-pro", &json!({})).await, Value::Null);
}

#[tokio::test]
async fn the_shared_prefix_is_marked_where_the_provider_needs_that() {
    let server = Server::start().await;
    let mut history = History::new(&server.contract(Api::Responses, "openai/gpt-5.6"), &"long".repeat(40));
    history.push_user("Begin.");
    let sent = server.request(&history).await.json();
    assert_eq!(sent["input"][0]["content"][0]["prompt_cache_breakpoint"], json!({"mode": "explicit"}));
    assert_eq!(sent["prompt_cache_key"].as_str().unwrap().len(), 64);
    let routed = server.history(Api::Chat, "openrouter/anthropic/claude-sonnet-4.6");
    assert_eq!(server.request(&routed).await.body.matches(MARK).count(), 2);
}

#[tokio::test]
async fn another_providers_calls_are_made_acceptable() {
    let server = Server::start().await;
    let calls = [call("functions.read:0", Some("{}"))];
    let messages_to = async |api, name| {
        let mut history = server.history(api, name);
        history.push_reply(&reply("", &calls), false);
        history.push_results(&[(&calls[0], &ToolResult::ok("x"))]);
        server.request(&history).await.json()["messages"].take()
    };
    let messages = messages_to(Api::Anthropic, "anthropic/model").await;
    assert!(messages[1]["content"][0]["id"].as_str().unwrap().starts_with("call_"));
    assert_eq!(messages[1]["content"][0]["id"], messages[2]["content"][0]["tool_use_id"]);
    assert_eq!(messages_to(Api::Chat, "deepseek/model").await[2]["reasoning_content"], "");
    let extra = messages_to(Api::Chat, "gemini/model").await[2]["tool_calls"][0]["extra_content"].take();
    assert_eq!(extra["google"]["thought_signature"], "skip_thought_signature_validator");
}

#[tokio::test]
async fn the_key_goes_in_each_apis_header_and_the_path_keeps_the_query() {
    let server = Server::start().await;
    for (api, path, header) in [
        (Api::Anthropic, "messages", "x-api-key:"),
        (Api::Responses, "responses", "authorization: Bearer"),
        (Api::Chat, "chat/completions", "authorization: Bearer"),
    ] {
        let mut contract = server.contract(api, "test/model");
        contract.model.endpoint.base_url += "/?version=1";
        let head = server.request(&started(&contract)).await.head;
        assert!(head.starts_with(&format!("POST /v1/{path}?version=1 ")), "{head}");
        assert!(head.contains(&format!("{header} {KEY}\r\n")), "{head}");
    }
}

#[tokio::test]
async fn a_proxy_is_used_for_other_hosts_and_not_for_this_machine() {
    let (proxy, local) = (Server::start().await, Server::start().await);
    proxy.will_answer(Answer::new(400, "from the proxy"));
    let client = client(&[("HTTP_PROXY", proxy.url.trim_end_matches("/v1"))]);
    let mut contract = local.contract(Api::Chat, "test/model");
    client.send(&started(&contract), None, 10, || ()).await;
    assert_eq!(local.log.lock().unwrap().requests.len(), 1);
    contract.model.endpoint.base_url = "http://model.invalid/v1".into();
    let failure = client.send(&started(&contract), None, 10, || ()).await.outcome.unwrap_err();
    assert_eq!(failure.message, "HTTP 400: from the proxy");
}

#[tokio::test]
async fn connections_to_llama_cpp_are_not_used_again() {
    let server = Server::start().await;
    let history = server.history(Api::Chat, "test/model");
    for _ in 0..3 {
        server.exchange(&history, Answer::new(200, "").header("server", "llama.cpp")).await;
    }
    assert_eq!(server.log.lock().unwrap().connections, 3);
}
