# How well does a model teach? Eight public tasks, each with every control. `guiderail suite MODEL`
# runs it for any model. docs/studies/suite.md has the method and the leaderboard.
model: HuggingFaceTB/SmolLM3-3B
budget_usd: 10  # for each model that costs money

studies:
  gymnasium:
    seeds: 10
    # Baselines reach their published scores at these budgets, so a teacher can only be sooner.
    primary: training_return
    leaderboard: true
    guides_alone: false
    figures: {film: null}
    # An instruction states the goal, and never how to reach it. A margin is about a twentieth of
    # the way from random play to the best score, and a threshold about nine tenths.
    tasks:
      DoorKey-5x5: &grid
        environment: envpool:MiniGrid-DoorKey-5x5-v0
        instruction: Complete your mission in as few steps as you can.
        actions: [turn left, turn right, move forward, pick up, drop, open, finish]
        describe: guiderail.envs.minigrid:describe
        rule: guiderail.envs.minigrid:rule
        steps: 40000
        margin: 0.05
        threshold: 0.85
      DoorKey-8x8:
        <<: *grid
        environment: envpool:MiniGrid-DoorKey-8x8-v0
        steps: 125000
      Unlock:
        <<: *grid
        environment: envpool:MiniGrid-Unlock-v0
        steps: 50000
      GoToObj:
        <<: *grid
        environment: envpool:BabyAI-GoToObj-v0
      GoToDoor-5x5:
        <<: *grid
        environment: envpool:MiniGrid-GoToDoor-5x5-v0
        questions: 120

      CartPoleNoVel:
        environment: guiderail.envs.cart_pole:without_velocities
        instruction: Keep the pole upright on its cart for as long as you can.
        actions: [push left, push right]
        describe: guiderail.envs.cart_pole:describe
        rule: guiderail.envs.cart_pole:rule
        network: {memory: true}
        steps: 100000
        margin: 25
        threshold: 450

      Pendulum:
        environment: Pendulum-v1
        instruction: Get the pendulum upright, and keep it there.
        actions: {turn clockwise: [-2], rest: [0], turn anticlockwise: [2]}
        describe: guiderail.envs.pendulum:describe
        rule: guiderail.envs.pendulum:rule
        steps: 100000
        margin: 50
        threshold: -280

      Craftax-Classic:
        environment: craftax:Craftax-Classic-Symbolic-v1
        instruction: Survive, and gather, build and make as many different things as you can.
        actions:
          [wait, go left, go right, go up, go down, interact, sleep, place stone, place table,
          place furnace, place plant, make wood pickaxe, make stone pickaxe, make iron pickaxe,
          make wood sword, make stone sword, make iron sword]
        describe: guiderail.envs.craftax_classic:describe
        rule: guiderail.envs.craftax_classic:rule
        questions: 240
        samples: 8000
        steps: 100000
        margin: 0.25
        threshold: 3.5

resources:
  default: {threads: 1, memory_mb: 3000, minutes: 60}
  embedded_model: {memory_mb: 6000}
