//! Confined processes for Subcontract.
