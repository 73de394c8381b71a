"""What a stage really read as it ran, and whether that has changed since."""
