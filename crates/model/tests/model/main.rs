mod catalog;
mod corpus;
mod failures;
mod fuzz;
mod replies;
mod requests;
mod support;
mod throttle;
