mod acp;
mod login;
mod real;
mod scripted;
mod terminal;
mod terms;
