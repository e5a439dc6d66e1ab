//! A scripted model server and a hermetic CLI runner for Subcontract.
