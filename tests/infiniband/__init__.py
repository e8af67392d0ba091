"""An InfiniBand subnet without hardware: ibsim's nodes, managed by a real OpenSM."""
