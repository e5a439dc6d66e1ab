//! Model clients of Subcontract.
