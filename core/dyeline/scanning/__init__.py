"""Plants dye in each source, and sees which sinks a hijacked model can bring it to."""
