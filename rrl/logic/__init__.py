"""Terms, states and typed signatures: pure values."""
