"""Where answers are kept, found again and paid for."""
