"""What is done and what is stale: receipts, provenance and the store of finished runs."""
