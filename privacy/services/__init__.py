"""Commands: decide, then record. Each locks its resource before anything else."""
