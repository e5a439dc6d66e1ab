mod acp;
mod login;
mod real;
mod scripted;
mod terms;
