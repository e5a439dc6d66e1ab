//! Context, mail, councils and flows.
