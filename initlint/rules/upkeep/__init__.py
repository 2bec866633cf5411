"""Notes about ignores and baselines that no longer hide anything."""
