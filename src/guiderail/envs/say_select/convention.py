"""The listener's choices, and the ones that the instruction asks for."""

BALLS = 5
QUIT = 0
NUMBERS = range(1, BALLS + 1)  # what the speaker can say
CHOICES = range(BALLS + 1)  # what the listener can do: QUIT, or pick that ball

# (own previous pick or 0, number just said), in the order of the listener's table
SITUATIONS = [(picked, said) for picked in CHOICES for said in NUMBERS]

# Pick the number said, but quit when it is the ball just picked, which can no longer pay.
INTUITIVE = [QUIT if said == picked else said for picked, said in SITUATIONS]
