//! All of the command line that depends on the cargo feature `fleet`.

use subcontract_core::Result;
use subcontract_runtime::Runtime;
use subcontract_runtime::fleet::Fleet;
#[cfg(feature = "fleet")]
use {crate::foreground::Signals, crate::output, subcontract_fleet::Temporal};

/// Lets the runtime hand work to the fleet that the configuration names.
#[cfg(feature = "fleet")]
pub fn connect(runtime: &Runtime) -> Result<()> {
    let temporal =
        runtime.fleet().map(|fleet| Temporal::new(fleet.clone(), runtime.environment())).transpose()?;
    temporal.into_iter().for_each(|temporal| runtime.add_dispatcher(temporal));
    Ok(())
}

#[cfg(feature = "fleet")]
pub async fn work(runtime: Runtime, fleet: Fleet, slots: usize) -> Result<()> {
    let (temporal, mut signals) = (Temporal::new(fleet, runtime.environment())?, Signals::listen()?);
    let (stop, stopped) = tokio::sync::oneshot::channel();
    let stop_twice = async {
        signals.next().await;
        stop.send(()).ok();
        output::note(
            "Draining: each agent finishes its step, and goes to another worker. Signal again to stop at once.",
        );
        signals.next().await;
        std::process::exit(output::Exit::STOPPED.0.into())
    };
    tokio::select! {
        worked = subcontract_fleet::work(runtime, temporal, slots, output::note, async { drop(stopped.await) }) => worked,
        never = stop_twice => never,
    }
}

/// Work for a fleet is then refused, with the remedy.
#[cfg(not(feature = "fleet"))]
pub fn connect(_: &Runtime) -> Result<()> {
    Ok(())
}

#[cfg(not(feature = "fleet"))]
pub async fn work(_: Runtime, _: Fleet, _: usize) -> Result<()> {
    Err(subcontract_runtime::fleet::not_built_in())
}
