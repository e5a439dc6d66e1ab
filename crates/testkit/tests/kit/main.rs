mod billing;
mod client;
mod runner;
mod streams;
mod strictness;
