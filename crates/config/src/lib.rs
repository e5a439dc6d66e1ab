//! Settings and role files of Subcontract.
