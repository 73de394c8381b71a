"""Does the default model help in Craftax-Classic? It needs guiderail's extra `craftax`."""

import guiderail
from guiderail.envs import craftax_classic

result = guiderail.run(
    "craftax:Craftax-Classic-Symbolic-v1",
    instruction=(
        "Survive, and do as many different things as you can. Interact with what is in front of "
        "you to cut a tree, drink water, eat a cow, mine stone or fight. With wood, place a table. "
        "By a table, make a pickaxe and a sword."
    ),
    actions=craftax_classic.ACTIONS,
    describe=craftax_classic.describe,
    rule=craftax_classic.rule,
    questions=500,
    steps=200_000,
    seeds=5,
    guides_alone=False,
    folder="survival",
)
print(result)
