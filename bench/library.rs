//! The library's part of `run.py`: starts N readers in this process, and prints the seconds that each call takes.

use std::time::Instant;

use subcontract_runtime::{
    Brief, Caller, Environment, Limits, Listing, Place, Runtime, Status, Terms, helper_main_if_asked, json,
};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> Result<()> {
    helper_main_if_asked();
    run(std::env::args().nth(1).ok_or("usage: library AGENTS")?.parse()?)
}

async fn timed<T>(work: impl Future<Output = subcontract_runtime::Result<T>>) -> Result<(T, f64)> {
    let start = Instant::now();
    Ok((work.await?, start.elapsed().as_secs_f64()))
}

#[tokio::main]
async fn run(agents: usize) -> Result<()> {
    let environment = Environment::new(std::env::vars_os(), std::env::current_exe()?)?;
    let (runtime, open) = timed(async { Runtime::open(environment) }).await?;
    let caller = Caller::new(&std::env::current_dir()?, None)?;

    let (mut ids, mut spawning) = (Vec::new(), 0.0);
    for number in 0..agents {
        let brief = Brief {
            terms: Terms { role: Some("reader".into()), ..Terms::default() },
            limits: Limits { max_tokens: Some(u32::MAX.into()), ..Limits::default() },
            ..Brief::new(format!("Task {number}"))
        };
        let (id, seconds) = timed(runtime.spawn(&caller, brief, Place::Here)).await?;
        ids.push(id);
        spawning += seconds;
    }
    for id in &ids {
        assert_eq!(runtime.join(*id).await?.status, Status::Completed);
    }
    runtime.finish().await?;

    let (all, list) = timed(runtime.list(&caller, Listing { all: true, ..Listing::default() })).await?;
    assert_eq!(all.len(), agents);
    let (_, details) = timed(runtime.details(ids[0])).await?;
    let (_, log) = timed(async { runtime.log(ids[0]).await?.read().await }).await?;
    let spawn = spawning / agents as f64;
    println!("{}", json!({"open": open, "spawn": spawn, "list, all": list, "details": details, "log": log}));
    Ok(())
}
