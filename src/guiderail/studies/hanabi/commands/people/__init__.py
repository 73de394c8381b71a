"""Playing with people: in the terminal, and on hanab.live."""
