//! The tools that Subcontract gives to a model.
