"""What describes a run. It is free of heavy imports, since the command line loads it at once."""
