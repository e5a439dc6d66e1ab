//! The workflow interpreter of Subcontract.
