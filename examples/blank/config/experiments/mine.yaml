# Does a model's advice help PPO on your environment? As it stands, this runs on FrozenLake.
# `guiderail check` tries it and counts the questions. `snakemake all` runs it.

# Any name in config/models.yaml. This one runs on your own machine, and costs nothing.
model: HuggingFaceTB/SmolLM3-3B
# A hosted model needs a limit on what the experiment may spend, in US dollars.
# budget_usd: 2

studies:
  gymnasium:
    # A Gymnasium id, `module:Id-v0`, or `module:function` for a function that makes it.
    environment: FrozenLake-v1
    options: {is_slippery: false}
    # Files that compiled code or another program reads for you. What Python reads is noticed.
    # data: [maps/]

    # What the model is told, and a name for each action, in the order of their numbers.
    instruction: Walk to the goal. Never step into a hole or a wall.
    actions: [left, down, right, up]

    # Two functions of an observation, here in my_task.py. `describe` puts it into words, and each
    # distinct text is one question. `rule` is the scripted guide, and may be left out.
    describe: my_task:describe
    rule: my_task:rule

    # Each arm trains this many seeds, for this many steps.
    seeds: 10
    steps: 10000

    # config/studies/gymnasium.yaml has every other key, and any of them can be set here.
    # lambda: [0.1, 0.5]       # how strongly the advice counts; a list compares the values
    # ppo: {lr: 3e-4}
