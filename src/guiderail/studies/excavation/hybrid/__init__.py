"""Several machines on one site, with a guide that splits it and says who drives."""
