//! The SQL store of Subcontract.
