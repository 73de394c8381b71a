"""Students: a guide is asked about some situations, and a small network advises in all others."""
