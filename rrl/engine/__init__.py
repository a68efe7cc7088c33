"""The interface to SWI-Prolog, and the only user of pyswip. Its Prolog side is in `prolog/`."""
