use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Error;

/// How commands are confined, weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tier {
    None,
    Seatbelt,
    Landlock,
    Mounts,
}

impl Tier {
    fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Seatbelt => "seatbelt",
            Self::Landlock => "landlock",
            Self::Mounts => "mounts",
        }
    }

    /// What this tier enforces on this machine, and what it does not.
    pub fn enforces(self) -> String {
        let enforced = match self {
            Self::Mounts => {
                "Commands write only to their workspace and temp folder, have their own loopback and no \
                 other network, and see no credentials, other processes or Unix sockets of the host."
            }
            Self::Landlock => {
                "Commands write only to their workspace and temp folder, have no network, not even loopback, \
                 and cannot read credentials or reach Unix sockets of the host. They can still change the \
                 modes and times of your files, list hidden folders, and use /dev/shm and your terminals. \
                 A port in host_ports is open at every address."
            }
            Self::Seatbelt => {
                "Commands write only to their workspace and temp folder, have no network, not even loopback, \
                 and cannot read credentials or reach Unix sockets of the host. They can still signal your \
                 processes, and one that leaves its process group can outlive its agent."
            }
            Self::None => {
                "Nothing is confined: commands can do whatever you can. They get no keys in their environment."
            }
        };
        [enforced].into_iter().chain(crate::holder::platform::kernel_gaps(self)).collect::<Vec<_>>().join(" ")
    }
}

impl fmt::Display for Tier {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

impl FromStr for Tier {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        [Self::Mounts, Self::Landlock, Self::Seatbelt, Self::None]
            .into_iter()
            .find(|tier| tier.name().eq_ignore_ascii_case(text.trim()))
            .ok_or_else(|| {
                Error(format!("{text:?} is no sandbox tier: use mounts, landlock, seatbelt or none"))
            })
    }
}
