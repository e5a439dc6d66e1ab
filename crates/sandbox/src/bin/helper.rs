//! The sandbox's helper alone, for programs that embed Subcontract and do not re-execute themselves.

fn main() -> std::process::ExitCode {
    subcontract_sandbox::helper_main_if_asked();
    eprintln!("subcontract-helper is started by the sandbox, not by hand");
    std::process::ExitCode::from(2)
}
