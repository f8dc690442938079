"""Every accepted form of a model's scores becomes one `Scores`."""
