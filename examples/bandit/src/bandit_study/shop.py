"""The problem: each customer has a job to do, and is offered one tool."""

import numpy as np

TOOLS = {"drive a nail": "hammer", "cut a plank": "saw", "dig a hole": "spade", "paint": "brush"}
RIGHT = np.eye(len(TOOLS))  # a row for each job, and a column for each tool
BUYS = 0.2 + 0.6 * RIGHT  # the probability of a sale
