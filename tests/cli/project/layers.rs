use super::in_repository;

const BELOW_RUNTIME: &str = "core sandbox store model config script workspace tools";

fn may_use(name: &str) -> String {
    match name {
        "core" | "sandbox" | "testkit" => String::new(),
        "store" | "model" | "config" | "script" => "core".into(),
        "workspace" => "core sandbox".into(),
        "tools" => "core sandbox workspace".into(),
        "runtime" => BELOW_RUNTIME.into(),
        "hosts" | "server" | "fleet" => format!("{BELOW_RUNTIME} runtime"),
        _ => panic!("give the crate {name} its place here and in docs/architecture.md"),
    }
}

#[test]
fn crates_use_only_those_below_them() {
    let mut uses = 0;
    for folder in std::fs::read_dir(in_repository("crates")).unwrap().map(Result::unwrap) {
        let name = folder.file_name().into_string().unwrap();
        let manifest: toml::Table =
            std::fs::read_to_string(folder.path().join("Cargo.toml")).unwrap().parse().unwrap();
        let dependencies = manifest["dependencies"].as_table().unwrap().keys();
        for used in dependencies.filter_map(|dependency| dependency.strip_prefix("subcontract-")) {
            assert!(may_use(&name).split(' ').any(|allowed| allowed == used), "{name} may not use {used}");
            uses += 1;
        }
    }
    assert!(uses > 20, "the manifests were not read");
}
