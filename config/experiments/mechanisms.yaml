# Five ways to guide, side by side, on two public tasks with sparse rewards. The model is the
# default one, and each mechanism has its default settings. docs/concepts/mechanisms.md has the results.
model: HuggingFaceTB/SmolLM3-3B

studies:
  gymnasium:
    mechanism: [prior, takeover, subgoals, preferences, formula]
    seeds: 10
    episodes: 10
    greedy: false
    figures: {results: null}
    tasks:
      DoorKey-5x5:
        environment: guiderail.envs.minigrid:memoised
        options: {id: MiniGrid-DoorKey-5x5-v0}
        instruction: Fetch the key, open the door, and walk to the goal.
        actions: [turn left, turn right, move forward, pick up, drop, open, finish]
        describe: guiderail.envs.minigrid:describe
        features: guiderail.envs.minigrid:features
        goals:
          face a wall: guiderail.envs.minigrid:faces_wall
          open the door: guiderail.envs.minigrid:sees_open_door
          pick up the key: guiderail.envs.minigrid:has_key
          stand in a corner: guiderail.envs.minigrid:in_corner
          walk up to the goal: guiderail.envs.minigrid:faces_goal
        # The scripted guides:
        rule: guiderail.envs.minigrid:rule
        plan: [pick up the key, open the door, walk up to the goal]
        progress: guiderail.envs.minigrid:progress
        formula: carrying_the_key + door_is_seen_open + goal_is_in_sight

      MountainCarContinuous-v0:
        instruction: >-
          Reach the flag on top of the right slope. The engine is weak, so swing from side to side
          to gain speed and height: push the way that the car is rolling.
        actions: {push left: [-1], push right: [1]}
        describe: guiderail.envs.mountain_car:describe
        features: guiderail.envs.mountain_car:features
        goals:
          climb high up the right slope: guiderail.envs.mountain_car:high_on_right
          stand still: guiderail.envs.mountain_car:at_rest
          swing a little way up the left slope: guiderail.envs.mountain_car:low_on_left
          swing a little way up the right slope: guiderail.envs.mountain_car:low_on_right
          swing high up the left slope: guiderail.envs.mountain_car:high_on_left
        rule: guiderail.envs.mountain_car:rule
        plan:
          - swing a little way up the left slope
          - swing a little way up the right slope
          - swing high up the left slope
          - climb high up the right slope
        progress: guiderail.envs.mountain_car:progress
        formula: sqrt(speed * speed + 0.005 * height)

resources:
  default: {threads: 1, memory_mb: 1500, minutes: 30}
  embedded_model: {memory_mb: 4500}
