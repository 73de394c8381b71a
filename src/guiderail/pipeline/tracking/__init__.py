"""What a stage depends on besides its settings: source, packages, and what it loads as it runs."""
