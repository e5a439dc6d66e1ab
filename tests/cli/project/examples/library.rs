use subcontract_runtime::{Brief, Caller, Environment, Place, Runtime, helper_main_if_asked};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    helper_main_if_asked();
    tokio::runtime::Runtime::new()?.block_on(async {
        let runtime = Runtime::open(Environment::new(std::env::vars_os(), std::env::current_exe()?)?)?;
        let caller = Caller::new(&std::env::current_dir()?, None)?;
        let id = runtime.spawn(&caller, Brief::new("Explain the build"), Place::Detached).await?;
        println!("{}", runtime.join(id).await?.report.unwrap_or_default());
        Ok(())
    })
}
