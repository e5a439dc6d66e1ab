mod catalog;
mod corpus;
mod failures;
mod replies;
mod requests;
mod support;
mod throttle;
