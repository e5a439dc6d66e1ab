mod acp;
mod login;
mod long_turn;
mod real;
pub mod scripted;
mod terminal;
mod terms;
