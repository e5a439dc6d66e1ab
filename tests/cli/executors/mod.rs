mod acp;
mod login;
mod long_turn;
mod real;
mod scripted;
mod terminal;
mod terms;
