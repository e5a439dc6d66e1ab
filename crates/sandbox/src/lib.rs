//! Confined processes for Subcontract.
//!
//! [`probe`] finds the best [`Tier`] that this machine has. A [`Shell`] holds one agent's sandbox under a
//! [`Policy`], and runs [`Command`]s in it. The confining is done by a helper: any program that calls
//! [`helper_main_if_asked`] first, such as `subcontract` or `subcontract-helper`.

mod channel;
mod command;
mod defaults;
mod error;
mod forward;
mod holder;
mod policy;
mod probe;
mod process;
#[cfg(any(test, not(target_os = "linux")))]
mod seatbelt;
mod shell;
mod tier;
mod wire;

pub use command::{Command, Exit, Output, TerminalSize};
pub use defaults::{allowed_variables, credentials};
pub use error::{Error, Result};
pub use holder::helper_main_if_asked;
pub use policy::{Bind, Overlay, Policy};
pub use probe::{Probe, probe};
pub use process::Process;
pub use shell::Shell;
pub use tier::Tier;

/// Makes a test binary, which has no `main` of its own, serve as its own helper.
#[macro_export]
macro_rules! become_helper_if_asked {
    () => {
        #[allow(unsafe_code)]
        #[used]
        #[cfg_attr(target_os = "macos", unsafe(link_section = "__DATA,__mod_init_func"))]
        #[cfg_attr(not(target_os = "macos"), unsafe(link_section = ".init_array"))]
        static BECOME_HELPER_IF_ASKED: extern "C" fn() = {
            extern "C" fn before_main() {
                $crate::helper_main_if_asked();
            }
            before_main
        };
    };
}
