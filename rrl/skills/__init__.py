"""Options, hierarchies, abstractions, homomorphisms and the skill memory."""
